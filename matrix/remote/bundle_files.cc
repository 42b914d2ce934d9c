// What git ignores may be a secret, so a bundle leaves it out, except for these:
//
// - What the suite's `files` names. A folder comes whole, unless it holds the matrix file.
// - The ignored file or folder that holds the suite's `directory`, a script in its command, or an
//   entry of its PYTHONPATH or LD_LIBRARY_PATH.
// - The one that holds an executable which the suite's command, `env` or script names.
// - A build tree that those name. A build tree has CMakeCache.txt or build.ninja, or a name like
//   build, out, bin, lib, gen or target.
// - With a `build` command, every build tree, and each file that the command wrote.
// - Linked programs and libraries outside virtual environments, such as a Python extension.
//
// An ignored .env, .env.*, *.env or .envrc comes only if `files` names that very file. A link that
// leads out of the repository comes only if `files` names it, or a folder that holds it. Outside
// git, nothing is ignored.

#include "matrix/remote/bundle_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/os/git.h"
#include "matrix/remote/bundle.h"
#include "matrix/spec/model_suite.h"
#include "matrix/spec/placeholders.h"
#include "re2/re2.h"

namespace gauntlet::matrix {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLargestScript = 64 << 10;

Path Tidy(const Path& path) {
  const Path normal = path.lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

bool IsInside(const Path& path, const Path& folder) {
  return *path.lexically_relative(folder).begin() != "..";
}

bool Exists(const Path& path) { return IsFile(path) || IsFolder(path); }

bool IsEnvFile(const Path& path) {
  return RE2::FullMatch(path.filename().native(), R"(\.env(rc|\..*)?|.*\.env)") && IsFile(path);
}

bool IsExecutable(const Path& path) {
  std::error_code ignored;
  return IsFile(path) &&
         (fs::status(path, ignored).permissions() & fs::perms::owner_exec) != fs::perms::none;
}

// A linked program or library. A core dump is neither, and may hold anything.
bool IsBinary(const Path& path) {
  if (!IsExecutable(path) && !MatchesGlob("*.so*", path.filename().native())) return false;
  std::array<char, 17> header{};
  return IsFile(path) && std::ifstream(path).read(header.data(), header.size()) &&
         std::string_view(header.data(), 4) == "\177ELF" && (header[16] == 2 || header[16] == 3);
}

bool IsBuildTree(const Path& folder) {
  return IsFolder(folder) &&
         (RE2::FullMatch(folder.filename().native(),
                         "_?build([-_].*|dir)?|cmake-build-.*|out|bin|lib|target|gen(erated)?") ||
          IsFile(folder / "CMakeCache.txt") || IsFile(folder / "build.ninja"));
}

// Its binaries were installed, and not built.
bool IsEnvironment(const Path& folder) {
  return folder.filename().native().starts_with('.') || folder.filename() == "node_modules" ||
         IsFile(folder / "pyvenv.cfg") || IsFolder(folder / "conda-meta");
}

class IgnoredPaths {
 public:
  // Does nothing outside git. A submodule is a repository of its own.
  absl::Status AddRepositoryOf(const Path& folder) {
    const std::optional<Path> root = Repository(folder).Root();
    if (!root || !roots_.insert(*root).second) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(
        const std::string listing,
        Repository(*root).Git({"status", "--porcelain", "-z", "--ignored=matching", "--no-renames",
                               "--untracked-files=all", "--ignore-submodules=all"}));
    for (std::string_view entry : absl::StrSplit(listing, '\0')) {
      // Git's warnings come before the first entry.
      if (entry.starts_with("warning: ")) entry.remove_prefix(entry.rfind('\n') + 1);
      if (absl::ConsumePrefix(&entry, "!! ")) paths_.insert(Tidy(*root / entry));
    }
    return absl::OkStatus();
  }

  // The outermost ignored path that holds `path`, or what it links to. Empty if there is none.
  Path Around(const Path& path) {
    if (paths_.empty()) return {};
    for (Path own = path; own.has_relative_path(); own = own.parent_path()) {
      if (paths_.contains(RealFolder(own.parent_path()) / own.filename())) return own;
    }
    std::error_code ignored;
    for (Path real = fs::is_symlink(path, ignored) ? fs::weakly_canonical(path, ignored)
                                                   : RealFolder(path.parent_path());
         real.has_relative_path(); real = real.parent_path()) {
      if (paths_.contains(real)) return path;
    }
    return {};
  }

  void Clear() { paths_.clear(); }

 private:
  const Path& RealFolder(const Path& folder) {
    const auto [entry, added] = real_folders_.try_emplace(folder);
    if (std::error_code ignored; added) entry->second = fs::weakly_canonical(folder, ignored);
    return entry->second;
  }

  std::set<Path> roots_;
  std::set<Path> paths_;
  std::map<Path, Path> real_folders_;
};

class Chooser {
 public:
  Chooser(const Matrix& matrix, double build_started)
      : matrix_(matrix), build_started_(build_started) {}

  absl::StatusOr<BundleFiles> Choose(const Launches& launches, std::span<const PlannedCell> plan) {
    const Path home = chosen_.top = FolderOf(matrix_);
    ABSL_RETURN_IF_ERROR(ignored_.AddRepositoryOf(home));
    // The project merely lies in an ignored corner of some other repository.
    if (ignored_.Around(home).empty()) {
      repository_ = Repository(home).Root();
    } else {
      ignored_.Clear();
    }
    std::set<Path> whole;
    std::set<Path> named;
    for (const auto& [name, launch] : launches) {
      if (!launch.program.empty()) continue;
      const Suite& suite = **matrix_.FindSuite(name);
      const Path directory = Tidy(launch.directory);
      Raise(directory);
      FindOutputsOf(suite, directory, plan);
      if (suite.files.empty()) whole.insert(directory);
      named.merge(FilesOfModels(suite, directory));
      for (const std::string& file : suite.files)
        (IsInside(home, Tidy(home / file)) ? whole : named).insert(Tidy(home / file));
    }
    for (const Path& path : outputs_) ABSL_RETURN_IF_ERROR(Start(path, Keep::kUnlessIgnored));
    for (const Path& path : whole) ABSL_RETURN_IF_ERROR(Start(path, Keep::kUnlessIgnored));
    for (const Path& path : named) ABSL_RETURN_IF_ERROR(Start(path, Keep::kNamed));
    for (const std::set<Path>* kept : {&chosen_.files, &chosen_.named, &chosen_.built})
      std::erase_if(chosen_.left_out, [&](const Path& path) { return kept->contains(path); });
    std::erase_if(chosen_.links_out, [&](const Path& path) {
      return chosen_.files.contains(path) || chosen_.folders.contains(path);
    });
    return std::move(chosen_);
  }

 private:
  enum class Keep {
    kUnlessIgnored,
    kNamed,         // by `files`
    kNamedIgnored,  // the same, inside an ignored folder
    kBuilt,         // inside a folder of build outputs
    kOnlyIfBuilt,   // inside another ignored folder
  };

  void Raise(const Path& path) {
    while (!IsInside(path, chosen_.top)) chosen_.top = chosen_.top.parent_path();
  }

  // `is_code` says that the path is started, or searched for code.
  void Consider(const Path& path, bool is_code) {
    const Path around = Exists(path) ? ignored_.Around(path) : Path();
    if (!around.empty() && !IsClutter(around) && !IsEnvFile(around) &&
        (is_code || IsExecutable(path) || IsBuildTree(around)))
      outputs_.insert(around);
  }

  // Each word of `text` that could be a path.
  void ConsiderWords(std::string text, const Path& directory, bool is_code) {
    static const RE2* const start = new RE2(R"re((\$\{?\w+\}?|\))"?/)re");
    RE2::GlobalReplace(&text, *start, " ");
    const std::set<std::string> words =
        absl::StrSplit(text, absl::ByAnyChar(" \t\r\n:;=,'\"`()<>|&"), absl::SkipEmpty());
    for (const std::string& word : words) Consider(Tidy(directory / word), is_code);
  }

  void FindOutputsOf(const Suite& suite, const Path& directory, std::span<const PlannedCell> plan) {
    const auto spellings = [&](const std::string& text) {
      std::set<std::string> all = {text};
      for (const PlannedCell& planned : plan) {
        if (text.find('{') == std::string::npos) break;
        if (planned.suite != suite.name) continue;
        Cell values = planned.cell;
        values.emplace("suite", suite.name);
        for (const std::string_view name : kJobPlaceholders) values.emplace(name, "0");
        all.insert(FillPlaceholders(text, values).value_or(text));
      }
      return all;
    };
    Consider(directory, /*is_code=*/true);
    for (const std::string& argument : suite.run) {
      for (const std::string& word : spellings(argument)) {
        const Path path = Tidy(directory / word);
        const bool is_script = path.extension() == ".sh" || path.extension() == ".py";
        Consider(path, is_script);
        ConsiderWords(word, directory, /*is_code=*/false);
        std::string script = IsFile(path) ? ReadFile(path, kLargestScript).value_or("") : "";
        if (!is_script && !script.starts_with("#!")) continue;
        static const RE2* const comment = new RE2(R"((?m)(^|\s)#.*$)");
        RE2::GlobalReplace(&script, *comment, "\n");
        for (const Path& from : {directory, path.parent_path()})
          ConsiderWords(script, from, /*is_code=*/false);
      }
    }
    for (const auto& [name, value] : suite.environment) {
      for (const std::string& text : spellings(value))
        ConsiderWords(text, directory, name == "PYTHONPATH" || name == "LD_LIBRARY_PATH");
    }
  }

  bool IsBuildOutput(const Path& path) const {
    if (outputs_.contains(path) || IsBinary(path)) return true;
    if (matrix_.build.empty()) return false;
    struct stat file = {};
    return IsFolder(path) ? IsBuildTree(path)
                          : stat(path.c_str(), &file) == 0 &&
                                absl::ToDoubleSeconds(absl::DurationFromTimespec(file.st_ctim)) >=
                                    build_started_;
  }

  absl::Status Start(const Path& path, Keep keep) {
    Raise(path);
    if (!Exists(path)) {
      chosen_.absent.insert(path);
      return absl::OkStatus();
    }
    // It may lie in a folder of outputs, which is carried whole.
    if (keep == Keep::kUnlessIgnored && chosen_.folders.contains(path)) return absl::OkStatus();
    return Walk(path, keep, 0);
  }

  // What to do with a path whose folder is treated as `keep` says. Nothing to leave it out whole.
  std::optional<Keep> Judge(const Path& path, Keep keep, bool is_named_itself) {
    const bool was_ignored = keep != Keep::kUnlessIgnored && keep != Keep::kNamed;
    if (!was_ignored && ignored_.Around(path).empty()) return keep;
    if (IsEnvFile(path) && !is_named_itself) {
      if (keep != Keep::kOnlyIfBuilt) chosen_.left_out.insert(path);
      return std::nullopt;
    }
    if (keep == Keep::kBuilt || keep == Keep::kNamedIgnored) return keep;
    if (IsBuildOutput(path) ||
        (keep == Keep::kNamed && (IsExecutable(path) || IsBuildTree(ignored_.Around(path))))) {
      chosen_.built.insert(path);
      return Keep::kBuilt;
    }
    if (keep == Keep::kNamed) {
      chosen_.named.insert(path);
      return Keep::kNamedIgnored;
    }
    if (!was_ignored) chosen_.left_out.insert(path);
    return IsFolder(path) && !IsEnvironment(path) ? std::optional(Keep::kOnlyIfBuilt)
                                                  : std::nullopt;
  }

  // Git has only the link, and whoever committed it need not own what it leads to.
  bool LeadsOut(const Path& path) const {
    std::error_code ignored;
    const auto is_within = [&](const Path& own) {
      return IsInside(fs::weakly_canonical(own, ignored),
                      fs::weakly_canonical(*repository_, ignored));
    };
    return repository_ && fs::is_symlink(path, ignored) && is_within(path.parent_path()) &&
           !is_within(path);
  }

  absl::Status Walk(const Path& path, Keep inherited, int depth) {
    if (depth > 40)
      return Invalid(path.string(), ": folders nest too deep; is there a loop of links?");
    const std::optional<Keep> keep = Judge(path, inherited, depth == 0);
    if (!keep) return absl::OkStatus();
    if (*keep == Keep::kUnlessIgnored && depth > 0 && LeadsOut(path)) {
      chosen_.links_out.insert(path);
      return absl::OkStatus();
    }
    if (IsFile(path)) {
      chosen_.files.insert(path);
      if (*keep == Keep::kNamedIgnored && !IsBinary(path) && !IsExecutable(path) &&
          path.extension() != ".py")
        chosen_.data.insert(path);
    } else if (IsFolder(path)) {
      if (*keep != Keep::kOnlyIfBuilt) chosen_.folders.insert(path);
      if (Exists(path / ".git") || depth == 0) {
        ABSL_RETURN_IF_ERROR(ignored_.AddRepositoryOf(path));
      }
      const auto options = *keep == Keep::kOnlyIfBuilt
                               ? fs::directory_options::skip_permission_denied
                               : fs::directory_options::none;
      for (const fs::directory_entry& entry : fs::directory_iterator(path, options)) {
        // A link in a folder that nobody asked for may lead anywhere.
        if (IsClutter(entry.path()) ||
            (*keep == Keep::kOnlyIfBuilt && entry.is_symlink() && IsFolder(entry.path())))
          continue;
        ABSL_RETURN_IF_ERROR(Walk(entry.path(), *keep, depth + 1));
      }
    }
    return absl::OkStatus();
  }

  const Matrix& matrix_;
  double build_started_;
  IgnoredPaths ignored_;
  std::optional<Path> repository_;
  std::set<Path> outputs_;  // ignored paths that a suite runs from
  BundleFiles chosen_;
};

}  // namespace

bool IsClutter(const Path& path) {
  const Path name = path.filename();
  return name == ".git" || name == ".gauntlet" || name == "__pycache__" ||
         name == ".pytest_cache" || name == ".venv" ||
         (name.string().starts_with("bazel-") && fs::is_symlink(path) && IsFolder(path)) ||
         name == kBundleFolder;
}

absl::StatusOr<BundleFiles> ChooseBundleFiles(const Matrix& matrix, const Launches& launches,
                                              std::span<const PlannedCell> plan,
                                              double build_started) {
  return Chooser(matrix, build_started).Choose(launches, plan);
}

}  // namespace gauntlet::matrix
