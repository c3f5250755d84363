// What an instruction's operands name.
#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "harness/ptx/ptx.hpp"

namespace fatkernel::ptx {

/// The names point into the statement.
using Names = std::vector<std::string_view>;

/// `%tid` for `%tid.x`.
std::string_view base_of(std::string_view name);

/// Whether it is one of the special registers that differ in a fat launch, without its component.
inline bool is_index(std::string_view name) {
  return name == "%tid" || name == "%ntid" || name == "%ctaid" || name == "%nctaid";
}

inline bool is_address(const Tokens& operand) { return operand.front() == "["; }

/// The bases of the names in one operand, and in all of a statement's.
Names names_in(const Tokens& operand);
Names names_in(const Statement& statement);

/// The registers that an instruction sets, and all else that it names, its guard too. The carry
/// flag counts as a register.
Names destinations(const Statement& statement);
Names sources(const Statement& statement);

bool reads_clock(const Statement& statement);

/// The size of one lane of a load or a store. 16 if it names no narrower type.
std::size_t lane_bytes(const Statement& access);

/// The names that exactly one instruction of the function sets.
std::set<std::string_view> set_once(const Function& function);

/// `[base]` or `[base+offset]`.
struct Address {
  std::string_view base;
  std::optional<std::size_t> offset;  ///< Empty unless it is a plain decimal number or absent.
};
Address address_in(const Tokens& operand);

struct Call {
  Names results{};
  std::string_view callee{};
  Names arguments{};  ///< An immediate's is empty.
};
Call call_in(const Statement& statement);

/// Which of a call's operands names the function.
inline std::size_t callee_place(const Statement& call) {
  return !call.operands.empty() && call.operands[0][0] == "(" ? 1 : 0;
}

/// Whether `name` is this variable, or one of the registers of `%r<8>`.
bool declares(const Variable& variable, std::string_view name);

}  // namespace fatkernel::ptx
