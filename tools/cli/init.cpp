#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "harness/import/mix_file/starter.hpp"
#include "harness/store/files.hpp"
#include "tools/cli/loaded_mix.hpp"
#include "tools/cli/verbs.hpp"
#include "tools/common/flags.hpp"

namespace fatkernel::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* examples = R"(Examples:
  fatkernel init a.cu b.cu
  fatkernel init scale.cu --kernel 'scale<float>' -o scale.yaml
  fatkernel init src/blur.cu -- -Iinclude -DTILE=16 --use_fast_math)";

struct InitCommand {
  std::vector<std::string> words{};  ///< The sources, then the flags.
  std::vector<std::string> kernels{};
  std::string out = "mix.yaml";
  bool force = false;
};

void require_free(const InitCommand& command, const std::vector<fs::path>& sources) {
  std::error_code ignored;
  for (const fs::path& source : sources) {
    if (fs::equivalent(source, command.out, ignored)) {
      throw InputError(fmt::format("cannot write {}: it is one of the sources", command.out));
    }
  }
  require_writable(command.out);
  if (!command.force && fs::exists(fs::symlink_status(command.out, ignored))) {
    throw InputError(fmt::format("{} exists; name another file with -o, or replace it with --force",
                                 command.out));
  }
}

void refuse_extras(const std::vector<std::string>& words) {
  for (const std::string& word : words) {
    if (word == "--") continue;
    throw InputError(fmt::format(
        "init has no option {}; flags for nvcc go after --, as in `init a.cu -- -Iinclude`", word));
  }
}

void execute(const InitCommand& command) {
  const std::vector<std::string>& words = command.words;
  const auto flags =
      std::ranges::find_if(words, [](const std::string& word) { return word.starts_with('-'); });
  SourceRequest request{.files = {words.begin(), flags},
                        .nvcc_flags = {flags, words.end()},
                        .cache = DiskCache::of_user()};
  if (request.files.empty()) throw InputError("name a .cu, .cuh or .ptx file before the flags");
  for (const std::string& name : command.kernels) request.wanted.push_back({name});
  require_free(command, request.files);
  request.compute_capability = planning_device().compute_capability;

  const Starter starter = make_starter(request, command.out);
  require_free(command, request.files);  // Compiling takes a while.
  write_files({{command.out, starter.mix}});
  fmt::print("{}\nWrote {}. Put in your sizes and arguments, then try `fatkernel check` on it.\n",
             starter.listing, command.out);
}

}  // namespace

void add_init(CLI::App& app) {
  const auto command = std::make_shared<InitCommand>();
  CLI::App* verb =
      app.add_subcommand("init", "List the kernels of source files and write a starter mix file");
  verb->add_option("SOURCE", command->words, ".cu, .cuh or .ptx files")->required();
  // SOURCE takes the flags too, but CLI11 reads on after -- only while a positional is unfilled.
  verb->add_option("FLAGS", "After --, the flags that your build gives nvcc")->type_name("...");
  verb->add_option("--kernel", command->kernels, "Instantiate a template, such as 'scale<float>'")
      ->type_name("NAME")
      ->allow_extra_args(false)
      ->check(frontend::check_not_a_flag);
  verb->add_option("-o,--out", command->out, "The file to write (default: mix.yaml)")
      ->type_name("FILE")
      ->check(frontend::check_path);
  verb->add_flag("--force", command->force, "Replace that file if it exists");
  verb->footer(examples);
  verb->allow_extras();
  verb->callback([command, verb] {
    refuse_extras(verb->remaining());
    execute(*command);
  });
}

}  // namespace fatkernel::cli
