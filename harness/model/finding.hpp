// One thing that limits a run. docs/diagnosis.md lists the causes.
#pragma once

#include <cstdint>
#include <string>

namespace fatkernel {

/// What names the cause: clocks and traces alone, or a model of the hardware as well.
enum class Basis : std::uint8_t { measured, modelled };

constexpr const char* name_of(Basis basis) {
  return basis == Basis::measured ? "measured" : "modelled";
}

struct Finding {
  std::string cause;  ///< For programs: "block-slots", or "unclear".
  std::string title;  ///< For people: "Block slots are full".
  Basis basis = Basis::measured;
  std::string evidence{};  ///< Whole sentences, as is the remedy.
  std::string remedy{};

  friend bool operator==(const Finding&, const Finding&) = default;
};

}  // namespace fatkernel
