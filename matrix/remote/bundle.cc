#include "matrix/remote/bundle.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "matrix/base/clock.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/os/git.h"
#include "matrix/remote/bundle_files.h"
#include "matrix/remote/relocation.h"
#include "matrix/remote/stage.h"
#include "matrix/runner/bazel_targets.h"
#include "matrix/runner/checkout.h"
#include "matrix/runner/selection.h"
#include "support/write_file.h"

namespace gauntlet::matrix {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostPathsListed = 40;

constexpr char kGauntletScript[] = R"sh(#!/bin/sh
# The gauntlet command, with the libraries that it was built against.
here=$(dirname "$(readlink -f "$0")")
export GAUNTLET_BUNDLE_LIBRARIES="$here/lib"
export LD_LIBRARY_PATH="$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export GAUNTLET_LAUNCHER="$0"
exec "$here/bin/gauntlet" "$@"
)sh";

constexpr char kRunScript[] = R"sh(#!/bin/sh
# Runs the plan's cells for this machine's GPU and writes one result file. See --help.
here=$(dirname "$(readlink -f "$0")")
exec "$here/gauntlet" work "$here/plan.json" "$@"
)sh";

std::string ListOfPaths(const std::set<Path>& paths, const Path& from) {
  std::vector<std::string> names;
  for (const Path& path : paths) {
    if (names.size() == kMostPathsListed) break;
    names.push_back(path.lexically_relative(from).string() + (IsFolder(path) ? "/" : ""));
  }
  const size_t more = paths.size() - names.size();
  return absl::StrCat(absl::StrJoin(names, ", "),
                      more > 0 ? absl::StrCat(" and ", more, " more") : "");
}

// The time that a file gets if it is written now. That clock is coarser than Now().
double FileTimeNow() {
  timespec now = {};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return absl::ToDoubleSeconds(absl::DurationFromTimespec(now));
}

class Packer {
 public:
  Packer(const Matrix& matrix, WorkOrder& order, Stage& stage, Path archive, const Speaker& say)
      : matrix_(matrix), order_(order), stage_(stage), archive_(std::move(archive)), say_(say) {}

  absl::Status AddHead() {
    const double build_started = FileTimeNow();
    ABSL_ASSIGN_OR_RETURN(order_.launches, BuildSuites(matrix_, SuitesOf(JobsOf(order_.run.plan))));
    say_("Packing " + Count(std::ssize(order_.launches), "suite"));
    ABSL_ASSIGN_OR_RETURN(
        head_files_, ChooseBundleFiles(matrix_, order_.launches, order_.run.plan, build_started));
    if (!head_files_.absent.empty())
      return Invalid(head_files_.absent.begin()->string(),
                     ": no such file or folder to put in the bundle");
    head_files_.files.erase(archive_);
    head_files_.left_out.erase(archive_);
    for (const auto& [title, paths] :
         {std::pair("Left out, as git ignores them (`files` can name them)", &head_files_.left_out),
          {"Left out, as they link out of the repository (`files` can name them)",
           &head_files_.links_out},
          {"Ignored by git, but named by `files`", &head_files_.named},
          {"Ignored by git, but build outputs", &head_files_.built}}) {
      if (!paths->empty()) say_(absl::StrCat(title, ": ", ListOfPaths(*paths, FolderOf(matrix_))));
    }
    order_.tree.origin = head_files_.top;
    return AddSuites(matrix_, head_files_, "", order_.launches, order_.tree);
  }

  // The checkout must last until the archive is written.
  absl::Status AddBase(Checkout& checkout) {
    BundledBase& base = *order_.base;
    say_("Building the base, " + ShortName(base.commit));
    ABSL_RETURN_IF_ERROR(checkout.MoveTo(base.commit));
    const Matrix& matrix = checkout.matrix();
    base.matrix_text = matrix.text;
    std::set<std::string> suites;
    for (const PlannedCell& planned : order_.run.plan) {
      if (const auto suite = matrix.FindSuite(planned.suite); suite.ok())
        suites.insert((*suite)->name);
    }
    ABSL_ASSIGN_OR_RETURN(base.launches, BuildSuites(matrix, suites));
    // All that is ignored in a new checkout was built there.
    ABSL_ASSIGN_OR_RETURN(const BundleFiles files,
                          ChooseBundleFiles(matrix, base.launches, order_.run.plan, 0));
    const auto in_base = [&](const Path& path) {
      return (FolderOf(matrix) / path.lexically_relative(FolderOf(matrix_))).lexically_normal();
    };
    base.tree.origin =
        (FolderOf(matrix_) / files.top.lexically_relative(FolderOf(matrix))).lexically_normal();
    if (!base.tree.origin.has_filename()) base.tree.origin = base.tree.origin.parent_path();
    ABSL_RETURN_IF_ERROR(AddSuites(matrix, files, "base", base.launches, base.tree));

    // The base may share the head's data files. It must not get the head's build outputs, or data
    // made from the changed files, since it would then behave like the head.
    std::set<Path> lacking = head_files_.built;
    std::set<Path> shared;
    const std::optional<fs::file_time_type> changed = FirstChangeSince(base.commit);
    for (const Path& file : head_files_.data) {
      const Path relative = in_base(file).lexically_relative(files.top);
      if (*relative.begin() == "..") continue;
      if (matrix.build.empty() && changed && fs::last_write_time(file) > *changed) {
        lacking.insert(file);
        continue;
      }
      shared.insert(file);
      ABSL_RETURN_IF_ERROR(stage_.AddFile(file, base.tree.files / relative));
    }
    if (!shared.empty()) {
      say_(absl::StrCat("Both sides get this checkout's ", ListOfPaths(shared, FolderOf(matrix_)),
                        ". If that is made from the code, a change in it will not show until a "
                        "`build` command makes it."));
    }
    std::erase_if(lacking, [&](const Path& path) { return fs::exists(in_base(path)); });
    if (!lacking.empty() && matrix.build.empty()) {
      base.lacking = ListOfPaths(lacking, FolderOf(matrix_));
      say_(absl::StrCat("The base lacks ", base.lacking,
                        ". If its tests need that, give the matrix file a `build` command."));
    }
    return absl::OkStatus();
  }

 private:
  // When the oldest of the files that differ from the commit's was written.
  std::optional<fs::file_time_type> FirstChangeSince(const std::string& commit) const {
    const Repository repository(FolderOf(matrix_));
    const Path root = repository.Root().value_or(FolderOf(matrix_));
    const std::string names =
        repository.Git({"diff", "--name-only", "--no-relative", "-z", commit}).value_or("");
    std::optional<fs::file_time_type> first;
    for (const std::string_view name : absl::StrSplit(names, '\0', absl::SkipEmpty())) {
      std::error_code error;
      const fs::file_time_type time = fs::last_write_time(root / name, error);
      if (!error) first = std::min(first.value_or(time), time);
    }
    return first;
  }

  // Makes the launches' paths those within the bundle.
  absl::Status AddSuites(const Matrix& matrix, const BundleFiles& chosen, const Path& side,
                         Launches& launches, BundledTree& tree) {
    // The suites that Bazel did not build keep their places relative to one another.
    tree.files = side / "files";
    const auto inside = [&](const Path& path) {
      return tree.files / path.lexically_relative(chosen.top);
    };
    for (const Path& folder : chosen.folders)
      ABSL_RETURN_IF_ERROR(MakeFolder(stage_.root() / inside(folder)));
    for (const Path& file : chosen.files) {
      ABSL_ASSIGN_OR_RETURN(const bool is_template,
                            WriteIfItNamesTree(file, chosen.top, stage_.root() / inside(file)));
      if (is_template) {
        tree.relocated.push_back(inside(file));
      } else {
        ABSL_RETURN_IF_ERROR(stage_.AddFile(file, inside(file)));
      }
    }
    const std::set<Path> libraries = LibraryFoldersOfCmake(chosen.files);
    std::map<Path, Path> runfiles;  // by program
    for (auto& [name, launch] : launches) {
      if (launch.program.empty()) {
        launch.directory = inside(launch.directory);
        // Its program is the bundle's own.
        if (!(*matrix.FindSuite(name))->models.globs.empty()) launch.library_folders = {"lib"};
        for (const Path& folder : libraries) launch.library_folders.push_back(inside(folder));
        ABSL_RETURN_IF_ERROR(MakeFolder(stage_.root() / launch.directory));
        continue;
      }
      const Path own = side / "runfiles" / absl::StrCat(runfiles.size());
      ABSL_RETURN_IF_ERROR(
          AddRunfiles(runfiles.emplace(launch.program, own).first->second, side / "lib", launch));
    }
    return absl::OkStatus();
  }

  // Other repositories' files lie beside the main one's, and from Bazel 8 on only there.
  absl::Status AddRunfiles(const Path& to, const Path& library_folder, Launch& launch) {
    ABSL_RETURN_IF_ERROR(stage_.AddTree(launch.directory.parent_path(), to));
    // It has the paths of this machine.
    fs::remove(stage_.root() / to / "MANIFEST");
    launch.directory = to / launch.directory.filename();
    const Path program = launch.directory / PathOfLabel(launch.label);
    ABSL_RETURN_IF_ERROR(stage_.AddProgram(launch.program, program, library_folder));
    launch.program = program;
    launch.library_folders = {library_folder};
    return absl::OkStatus();
  }

  const Matrix& matrix_;
  WorkOrder& order_;
  Stage& stage_;
  const Path archive_;
  const Speaker& say_;
  BundleFiles head_files_;
};

}  // namespace

absl::Status WriteBundle(const Matrix& matrix, WorkOrder& order, const Path& archive,
                         const Speaker& say) {
  if (IsFolder(archive))
    return Invalid(archive.string(), " is a folder; name a file such as bundle.tar.xz");
  ABSL_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Make());
  const Path target = fs::absolute(archive).lexically_normal();
  Stage stage(folder.path());
  Packer packer(matrix, order, stage, target, say);
  ABSL_RETURN_IF_ERROR(packer.AddHead());
  Checkout base(matrix);
  if (const absl::Status status = order.base ? packer.AddBase(base) : absl::OkStatus();
      !status.ok()) {
    if (absl::IsCancelled(status)) return status;
    // This may be the very change that mends the base, so its tests must still run.
    if (order.base->matrix_text.empty()) {
      say(absl::StrCat("The bundle goes without its base, so speed will not be judged: ",
                       status.message()));
      order.base.reset();
    } else {
      order.base->failure = status.message();
      order.base->launches.clear();
      order.base->tree = order.tree;
      say(
          absl::StrCat("The bundle goes without its base, so any timing will make the gate red, "
                       "unless you give --no-base: ",
                       status.message()));
    }
  }
  order.run.RepeatInAnyClone();
  ABSL_RETURN_IF_ERROR(stage.AddProgram(OwnExecutable(), "bin/gauntlet", "lib"));
  ABSL_RETURN_IF_ERROR(stage.AddScript("gauntlet", kGauntletScript));
  ABSL_RETURN_IF_ERROR(stage.AddScript("run", kRunScript));
  ABSL_RETURN_IF_ERROR(WriteWorkOrder(order, stage.root() / "plan.json"));
  return stage.WriteArchive(target);
}

}  // namespace gauntlet::matrix
