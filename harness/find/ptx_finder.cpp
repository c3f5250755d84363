#include "harness/find/ptx_finder.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "harness/find/binary_code.hpp"
#include "harness/find/elf_file.hpp"
#include "harness/find/ptx_match.hpp"
#include "harness/find/ptx_outline.hpp"
#include "harness/model/errors.hpp"
#include "harness/store/process.hpp"

namespace fatkernel {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view other_ways = "fatkernel_embed_ptx or GraphOptions::ptx_files";
constexpr std::string_view about_libraries =
    "Kernels of libraries such as cuBLAS have no PTX, and need no mending";

/// Where one symbol was seen.
struct Sightings {
  struct Cubin {
    std::string binary;
    std::string target;
    std::set<std::string> own_ptx;  ///< The targets of the PTX that its compile left too.
  };
  std::vector<std::shared_ptr<PtxCandidate>> modules{};
  std::vector<Cubin> cubins{};
};

/// The keys are the symbols that are wanted.
using Search = std::map<std::string_view, Sightings>;

void add_module(const std::shared_ptr<PtxCandidate>& module,
                const std::vector<std::string>& kernels, Search& search) {
  for (const std::string& kernel : kernels) {
    if (const auto wanted = search.find(kernel); wanted != search.end()) {
      wanted->second.modules.push_back(module);
    }
  }
}

void search_text(const PtxText& given, Search& search) {
  const PtxOutline outline = outline_of(given.name, given.text);
  add_module(std::make_shared<PtxCandidate>(given.name, outline.target, [&] { return given.text; }),
             outline.kernels, search);
}

void search_binary(const std::string& name, const std::shared_ptr<BinaryCode>& code,
                   Search& search) {
  std::map<std::size_t, std::set<std::string>> ptx_of_unit;
  std::size_t number = 0;  // As `cuobjdump -lptx` counts.
  for (std::size_t i = 0; i < code->images().size(); ++i) {
    const DeviceImage& image = code->images()[i];
    if (!image.is_ptx) continue;
    ptx_of_unit[image.unit].insert(image.target);
    std::string place = fmt::format("{} (PTX file {}{}{})", name, ++number,
                                    image.source.empty() ? "" : ", of ", image.source);
    const auto read = [code, i] { return code->text_of(i); };
    add_module(std::make_shared<PtxCandidate>(std::move(place), image.target, read), image.kernels,
               search);
  }
  for (const DeviceImage& image : code->images()) {
    if (image.is_ptx) continue;
    for (const std::string& kernel : image.kernels) {
      if (const auto wanted = search.find(kernel); wanted != search.end()) {
        wanted->second.cubins.push_back({name, image.target, ptx_of_unit[image.unit]});
      }
    }
  }
}

std::optional<fs::path> find_cuobjdump() {
  try {
    return find_in_toolkit("cuobjdump");
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// Returns a trouble if some binary cannot be searched. Any kernel may be that one's.
std::string search_binaries(const PtxPlaces& places, Search& search) {
  std::optional<fs::path> cuobjdump;
  for (const fs::path& binary : places.binaries) {
    try {
      if (!ElfFile(binary).device_code()) continue;
      if (!cuobjdump) cuobjdump = find_cuobjdump();
      if (!cuobjdump) {
        return fmt::format(
            "no PTX for it was found, and there is no cuobjdump to search the program with; put "
            "that on PATH, or use {}. {}",
            other_ways, about_libraries);
      }
      search_binary(binary, std::make_shared<BinaryCode>(*cuobjdump, binary, places.cache), search);
    } catch (const InputError& error) {
      if (binary.string().ends_with(" (deleted)")) {
        return fmt::format(
            "it may come from {}, which was replaced after it was loaded; start "
            "the program again, or use {}",
            binary.string(), other_ways);
      }
      return fmt::format("it may come from {}, which cannot be searched ({}); use {}",
                         binary.string(), error.what(), other_ways);
    }
  }
  return "";
}

/// Whether it may have been made from PTX for that architecture, which its compile did not leave.
bool lacks_ptx(const Sightings::Cubin& cubin, int architecture) {
  const int own = architecture_of(cubin.target);
  if (own < architecture) return false;
  // Code for sm_90a may take paths that PTX for sm_90 leaves out.
  if (own == architecture && cubin.target.ends_with('a')) {
    return !cubin.own_ptx.contains(cubin.target);
  }
  return std::ranges::count(cubin.own_ptx, architecture, architecture_of) == 0;
}

FoundPtx match_in_binaries(const LoadedKernel& kernel, const Sightings& sightings) {
  FoundPtx found = match_ptx(kernel, sightings.modules).found;
  const auto bare = std::ranges::find_if(
      sightings.cubins, [&](const auto& cubin) { return lacks_ptx(cubin, kernel.architecture); });
  if (bare == sightings.cubins.end()) return found;

  const std::string number = architecture_of(bare->target) == kernel.architecture
                                 ? bare->target.substr(3)
                                 : std::to_string(kernel.architecture);
  const std::string flag = fmt::format("-gencode arch=compute_{0},code=compute_{0}", number);
  if (found.module) {
    return {.trouble = fmt::format(
                "its name is ambiguous: {} has a kernel of that name, and {} has one without PTX; "
                "rename one, put it in an anonymous namespace, or build every file with {} too",
                found.module->name, bare->binary, flag)};
  }
  return {.trouble = fmt::format("{} was built without PTX for it; build with {} too and without "
                                 "-rdc, or use fatkernel_embed_ptx",
                                 bare->binary, flag)};
}

}  // namespace

std::vector<FoundPtx> find_ptx(std::span<const LoadedKernel> kernels, const PtxPlaces& places) {
  Search in_given;
  for (const LoadedKernel& kernel : kernels) in_given[kernel.symbol];
  for (const PtxText& given : places.given) search_text(given, in_given);

  std::vector<PtxMatch> matches;
  Search in_binaries;
  for (const LoadedKernel& kernel : kernels) {
    matches.push_back(match_ptx(kernel, in_given[kernel.symbol].modules));
    if (!matches.back().is_final) in_binaries[kernel.symbol];
  }
  const std::string obstacle = in_binaries.empty() ? "" : search_binaries(places, in_binaries);

  std::vector<FoundPtx> results;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    FoundPtx& found = results.emplace_back(std::move(matches[i].found));
    if (matches[i].is_final) continue;
    FoundPtx later = obstacle.empty()
                         ? match_in_binaries(kernels[i], in_binaries[kernels[i].symbol])
                         : FoundPtx{.trouble = obstacle};
    // What is wrong with the user's own text is the better hint.
    if (later.module || found.trouble.empty()) found = std::move(later);
    if (!found.module && found.trouble.empty()) {
      found.trouble =
          fmt::format("no PTX for it was found; give it with {}. {}", other_ways, about_libraries);
    }
  }
  return results;
}

}  // namespace fatkernel
