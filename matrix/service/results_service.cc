#include "matrix/service/results_service.h"

#include <malloc.h>

#include <cmath>

#include "absl/log/log.h"
#include "matrix/base/clock.h"
#include "matrix/base/status.h"
#include "matrix/result/json.h"
#include "matrix/service/limits.h"
#include "matrix/service/server_metrics.h"
#include "matrix/service/tokens.h"
#include "matrix/service/webhook.h"
#include "matrix/service/writer.h"
#include "matrix/store/store.h"
#include "matrix/store/verdicts.h"

namespace gauntlet::matrix {
namespace {

constexpr uint64_t kLargestQuery = 16 << 20;
// One result has about five JSON values.
constexpr int kMostValuesOfUpload = 1'000'000;
constexpr int kMostValuesOfQuery = 100'000;
// A body takes its own size in memory while it arrives, and about ten times that while it is
// parsed. A small one needs no allowance to arrive.
constexpr int64_t kSmallBody = 512 << 10;
constexpr int64_t kArrivingUploadBytes = 128 << 20;
constexpr int64_t kArrivingQueryBytes = 32 << 20;
constexpr int64_t kParsedBytes = 8 << 20;
constexpr int kLargeExcerptsAtOnce = 2;
constexpr absl::Duration kLongestQueue = absl::Seconds(20);

Answer Later(int status, std::string_view why, double seconds) {
  Answer answer = Answer::Plain(status, why);
  answer.headers["Retry-After"] = absl::StrCat(std::ceil(seconds));
  return answer;
}

Answer AnswerOf(const absl::Status& error) {
  if (absl::IsUnauthenticated(error)) {
    Answer answer = Answer::Plain(401, error.message());
    answer.headers["WWW-Authenticate"] =
        R"(Basic realm="Gauntlet: any name, and a token as the password")";
    return answer;
  }
  if (absl::IsPermissionDenied(error)) return Answer::Plain(403, error.message());
  if (absl::IsInvalidArgument(error) || absl::IsFailedPrecondition(error))
    return Answer::Plain(400, error.message());
  LOG(ERROR) << error.message();
  return Answer::Plain(500, error.message());
}

struct Room {
  Allowance arriving;
  Allowance parsing{kParsedBytes};
};

class ResultsService : public Service {
 public:
  explicit ResultsService(ServiceOptions options) : options_(std::move(options)) {}

  absl::Status Start() {
    if (!options_.uploads) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(writer_, Writer::Open(options_.store));
    if (options_.webhook.empty()) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(
        webhook_,
        Webhook::Start({options_.webhook, options_.store, options_.pages}, *writer_, metrics_));
    return absl::OkStatus();
  }

  bool Handles(const Request& request) const override {
    if (request.path == "/healthz") return request.method == "GET" || request.method == "HEAD";
    return request.method == "POST" && (request.path == kResultsPath ||
                                        request.path == kExcerptPath || request.path == kGatePath);
  }

  std::optional<Answer> Refusal(const Request& request) override {
    if (request.path == "/healthz") return std::nullopt;
    const bool is_upload = Handles(request) && request.path == kResultsPath;
    if (is_upload || options_.is_private) {
      const absl::StatusOr<Token> token = is_upload ? WritingToken(request) : GoodToken(request);
      if (!token.ok()) return AnswerOf(token.status());
      if (const double wait = rate_.WaitOf(token->id, Now()); is_upload && wait > 0)
        return Later(429,
                     absl::StrCat("this token is past its limit of ", options_.uploads_per_minute,
                                  " uploads a minute"),
                     wait);
    }
    if (!Handles(request)) return std::nullopt;
    if (!request.length) return Answer::Plain(411, "a request needs its Content-Length");
    const uint64_t limit =
        is_upload ? static_cast<uint64_t>(options_.largest_upload_mib) << 20 : kLargestQuery;
    if (*request.length <= limit) return std::nullopt;
    return Answer::Plain(413, absl::StrCat("the request has ", *request.length,
                                           " bytes, and the limit is ", limit >> 20, " MiB"));
  }

  Answer Handle(const Request& request, const BodyReader& read_body) override {
    if (request.path == "/healthz") {
      const absl::Status health = Health();
      LOG_IF_EVERY_N_SEC(ERROR, !health.ok(), 60) << health.message();
      // Anyone may ask, so the reason is only in the log.
      return health.ok() ? Answer::Plain(200, "ok")
                         : Answer::Plain(503, "the store cannot be used; see the server's log");
    }
    const bool is_upload = request.path == kResultsPath;
    // Queries have allowances of their own, and so never queue behind uploads.
    Room& room = is_upload ? upload_room_ : query_room_;
    const auto length = static_cast<int64_t>(request.length.value_or(0));
    const auto arriving =
        length > kSmallBody ? room.arriving.Borrow(length, kLongestQueue) : nullptr;
    if (length > kSmallBody && arriving == nullptr) return Later(503, "the server is busy", 2);
    const std::optional<std::string> body = read_body();
    if (!body) return Answer::Plain(408, "the request was cut off");
    const auto parsing = room.parsing.Borrow(length, kLongestQueue);
    if (parsing == nullptr) return Later(503, "the server is busy", 2);
    if (const int most = is_upload ? kMostValuesOfUpload : kMostValuesOfQuery;
        !IsWithinLimits(*body, most))
      return Answer::Plain(413, absl::StrCat("the request is nested too deep, or has more than ",
                                             most, " JSON values"));
    absl::StatusOr<Answer> answer = is_upload                   ? Upload(request, *body)
                                    : request.path == kGatePath ? Gate(request, *body)
                                                                : Excerpt(request, *body);
    if (std::ssize(*body) > kParsedBytes) malloc_trim(0);
    return answer.ok() ? *std::move(answer) : AnswerOf(answer.status());
  }

  void Count(const Request& request, int status, double seconds) override {
    metrics_.CountRequest(request.path, status, seconds);
  }
  std::string MetricsText() override { return metrics_.Text(Health().ok()); }

 private:
  absl::StatusOr<std::unique_ptr<Database>> Reader() const {
    return OpenStoreForReading(options_.store, Opening::kAgain);
  }

  absl::Status Health() {
    ABSL_RETURN_IF_ERROR(Reader().status());
    if (writer_ == nullptr) return absl::OkStatus();
    return IsFile(options_.store) ? writer_->Health() : Unavailable("the store is gone");
  }

  // It is looked up each time, so that a revocation counts at once.
  absl::StatusOr<Token> GoodToken(const Request& request) const {
    const std::string secret = SecretOfHeader(request.authorization);
    if (secret.empty())
      return absl::UnauthenticatedError(
          "this needs a token, and none was sent; set GAUNTLET_TOKEN");
    ABSL_ASSIGN_OR_RETURN(const auto store, Reader());
    std::optional<Token> token;
    ABSL_RETURN_IF_ERROR(store->Read([&] {
      token = FindToken(*store, secret);
      return absl::OkStatus();
    }));
    if (!token) return absl::UnauthenticatedError("the token is not one of this server's");
    if (token->revoked > 0)
      return absl::UnauthenticatedError("the token was revoked on " + DateOf(token->revoked));
    return *token;
  }

  absl::StatusOr<Token> WritingToken(const Request& request) const {
    if (writer_ == nullptr)
      return absl::PermissionDeniedError(
          "this server only reads; `serve --uploads` also takes results");
    ABSL_ASSIGN_OR_RETURN(Token token, GoodToken(request));
    if (token.role == Role::kRead)
      return absl::PermissionDeniedError("a token of the role read cannot write");
    return token;
  }

  absl::StatusOr<Answer> Upload(const Request& request, const std::string& body) {
    ABSL_ASSIGN_OR_RETURN(const Token token, WritingToken(request));
    rate_.Take(token.id, Now());
    ABSL_ASSIGN_OR_RETURN(const Receipt receipt, writer_->Upload(body, token.role));
    metrics_.CountUpload(receipt, body.size());
    return Answer{.type = kJsonType, .body = EncodeMessage(receipt)};
  }

  absl::StatusOr<Answer> Excerpt(const Request& request, const std::string& body) {
    ABSL_ASSIGN_OR_RETURN(ExcerptRequest needs, DecodeMessage<ExcerptRequest>(body));
    ABSL_ASSIGN_OR_RETURN(const auto store, Reader());
    if (needs.to_write) {
      ABSL_ASSIGN_OR_RETURN(const Token token, WritingToken(request));
      needs.origin.confined = token.role == Role::kPr;
    }
    if (needs.to_run && needs.origin.confined) {
      ABSL_RETURN_IF_ERROR(
          store->Read([&] { return CheckIsOffTheMainLine(*store, needs.origin); }));
    }
    const bool is_large = needs.everything || needs.history != ExcerptRequest::History::kNone;
    auto loan = is_large ? large_excerpts_.Borrow(1, kLongestQueue) : nullptr;
    if (is_large && loan == nullptr)
      return Later(503, "the server is busy with other large excerpts", 5);
    ABSL_ASSIGN_OR_RETURN(TemporaryFolder folder, TemporaryFolder::Make());
    const Path file = folder.path() / "excerpt.db";
    ABSL_RETURN_IF_ERROR(WriteExcerpt(*store, needs, file));
    return Answer{.type = kExcerptType,
                  .file = file,
                  .file_owner = std::make_shared<std::pair<TemporaryFolder, decltype(loan)>>(
                      std::move(folder), std::move(loan))};
  }

  // Only a token that could have written the run may say what the gate made of it.
  absl::Status KeepForThePages(const Request& request, const GateAnswer& answer) {
    ABSL_ASSIGN_OR_RETURN(const Token token, WritingToken(request));
    if (token.role == Role::kPr && answer.change.empty())
      return absl::PermissionDeniedError("a token of the role pr did not write this run");
    return writer_->With([&](Database& store) {
      return KeepVerdict(store, answer.run, answer.green, answer.summary);
    });
  }

  absl::StatusOr<Answer> Gate(const Request& request, const std::string& body) {
    ABSL_ASSIGN_OR_RETURN(const GateQuery query, DecodeMessage<GateQuery>(body));
    ABSL_ASSIGN_OR_RETURN(const auto store, Reader());
    ABSL_ASSIGN_OR_RETURN(GateAnswer answer, AnswerGate(*store, query));
    if (answer.run != 0 && !answer.is_on_main_line && writer_ != nullptr) {
      if (const absl::Status kept = KeepForThePages(request, answer); !kept.ok())
        answer.warning = absl::StrCat("The pages will lack this verdict: ", kept.message());
    }
    return Answer{.type = kJsonType, .body = EncodeMessage(answer)};
  }

  const ServiceOptions options_;
  ServerMetrics metrics_{options_.store};
  RateLimit rate_{static_cast<double>(options_.uploads_per_minute)};
  Room upload_room_{Allowance(kArrivingUploadBytes)};
  Room query_room_{Allowance(kArrivingQueryBytes)};
  Allowance large_excerpts_{kLargeExcerptsAtOnce};
  std::unique_ptr<Writer> writer_;
  std::unique_ptr<Webhook> webhook_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Service>> StartService(const ServiceOptions& options) {
  if (options.largest_upload_mib < 1 || options.largest_upload_mib > 256)
    return Invalid("--max-upload-mib is from 1 to 256");
  if (options.uploads_per_minute < 1) return Invalid("--uploads-per-minute is at least 1");
  if (!options.webhook.empty() && !options.uploads)
    return Invalid("a webhook needs --uploads, since the store remembers what was told");
  auto service = std::make_unique<ResultsService>(options);
  ABSL_RETURN_IF_ERROR(service->Start());
  return service;
}

}  // namespace gauntlet::matrix
