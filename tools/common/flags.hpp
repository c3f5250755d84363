// The flags that both programs have. CLI11 is slow to compile, so few files should include this.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <type_traits>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "tools/common/run_options.hpp"

namespace fatkernel::frontend {

/// Unlike CLI::Range, it refuses an empty value and NaN, and reads as a sentence.
template <class Number>
CLI::Validator between(Number low, Number high) {
  const auto check = [=](const std::string& text) {
    Number value{};
    const bool fine =
        !text.empty() && CLI::detail::lexical_cast(text, value) && value >= low && value <= high;
    const char* kind = std::is_integral_v<Number> ? "whole number" : "number";
    return fine ? "" : fmt::format("\"{}\" is not a {} from {} to {}", text, kind, low, high);
  };
  return {check, ""};
}

/// CLI11 takes whatever follows a flag as its value, even the next flag.
std::string check_not_a_flag(const std::string& text);
std::string check_path(const std::string& text);

/// For a program or one of its verbs.
void add_version_flag(CLI::App& app);
/// Adds --version, and lets the last of a repeated flag count in all that are added after it.
void start_flags(CLI::App& app);
void add_device_flag(CLI::App& app, int& device);
CLI::Option* add_plan_flag(CLI::App& app, std::filesystem::path& plan, const std::string& help);
/// The GPU, and how strategies are tuned and timed on it.
void add_measuring_flags(CLI::App& app, RunOptions& options);
/// Those, and all the others of RunOptions.
void add_run_flags(CLI::App& app, RunOptions& options);

/// Parses the arguments after the program's name. Returns the help or the
/// version if one was asked for, and otherwise nothing. Throws InputError for bad usage.
std::string parse_arguments(CLI::App& app, std::span<const char* const> arguments);

}  // namespace fatkernel::frontend
