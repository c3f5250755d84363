// What `fatkernel record` asks of the recorder in the program, and what that reports back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace fatkernel::record {

/// Its value is a Request, as `format_request` gives it.
inline constexpr const char* request_variable = "FATKERNEL_RECORD";

struct Request {
  enum class Kind : std::uint8_t { step, nvtx_range, profiler_range, launches, graph_launch };

  Kind kind = Kind::step;
  std::string range{};    ///< The NVTX range's name.
  std::size_t skip = 0;   ///< Ranges, launches or graph launches to pass over.
  std::size_t count = 0;  ///< Of launches, or of steps. With 0 steps, the recorder chooses.
  std::size_t max_bytes = std::size_t{4} << 30;
  double timeout_seconds = 30;     ///< For each wait for the GPU.
  std::filesystem::path folder{};  ///< Each process that uses CUDA gets a folder in this one.
};

std::string format_request(const Request& request);
Request parse_request(const std::string& text);

struct Report {
  enum class State : std::uint8_t {
    watching,
    recorded,  ///< The process's folder has a whole recording, under `recording_name`.
    refused,   ///< The stretch cannot be recorded.
    missed,    ///< The process ended without coming to it.
  };

  State state = State::watching;
  std::string message{};  ///< What was recorded, or why nothing was.
  std::size_t calls = 0;  ///< That queued work, as far as they were counted.
};

inline constexpr const char* recording_name = "recording";

void write_report(const std::filesystem::path& folder, const Report& report);
/// Nothing if the folder has none.
std::optional<Report> read_report(const std::filesystem::path& folder);

}  // namespace fatkernel::record
