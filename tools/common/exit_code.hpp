#pragma once

#include <algorithm>
#include <exception>

#include <fatkernel/error.hpp>

#include "harness/model/errors.hpp"
#include "harness/model/result.hpp"

namespace fatkernel::frontend {

/// For a run that ended: 1 if any output was wrong, else 2 if every row was skipped, else 0.
inline ExitCode exit_code_of(const Tables& tables) {
  const auto any = [&](Status status) {
    return std::ranges::any_of(tables, [&](const auto& table) {
      return std::ranges::count(table.second, status, &Row::status) > 0;
    });
  };
  if (any(Status::wrong)) return ExitCode::wrong_result;
  return any(Status::ok) ? ExitCode::success : ExitCode::bad_input;
}

/// For a run that threw.
inline ExitCode exit_code_of(const std::exception& error) {
  if (dynamic_cast<const NoGpuError*>(&error) != nullptr) return ExitCode::no_gpu;
  if (dynamic_cast<const CudaError*>(&error) != nullptr) return ExitCode::cuda_fault;
  if (dynamic_cast<const FaultError*>(&error) != nullptr) return ExitCode::cuda_fault;
  if (dynamic_cast<const WrongResultError*>(&error) != nullptr) return ExitCode::wrong_result;
  return ExitCode::bad_input;
}

}  // namespace fatkernel::frontend
