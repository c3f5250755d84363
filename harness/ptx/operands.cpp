#include "harness/ptx/operands.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <span>

namespace fatkernel::ptx {
namespace {

constexpr std::string_view carry = "carry flag";

bool sets_first_operand(const Statement& statement) {
  if (statement.kind != Statement::Kind::instruction || statement.operands.empty()) return false;
  if (statement.is("call")) return callee_place(statement) == 1;
  if (statement.is("bar") || statement.is("barrier")) return statement.has("red");
  return !is_address(statement.operands[0]) && !statement.is("bra") && !statement.is("brx") &&
         !statement.is("nanosleep");
}

Names names_from(const Statement& statement, std::size_t first) {
  Names names;
  for (const Tokens& operand : std::span(statement.operands).subspan(first)) {
    const Names more = names_in(operand);
    names.insert(names.end(), more.begin(), more.end());
  }
  return names;
}

Names listed_in(const Tokens& list) {
  Names names;
  for (std::size_t i = 1; i + 1 < list.size(); ++i) {
    if (i == 1 || list[i - 1] == ",") names.push_back(is_name(list[i]) ? base_of(list[i]) : "");
  }
  return names;
}

}  // namespace

std::string_view base_of(std::string_view name) { return name.substr(0, name.find('.')); }

Names names_in(const Tokens& operand) {
  Names names;
  for (const std::string& token : operand) {
    if (is_name(token)) names.push_back(base_of(token));
  }
  return names;
}

Names names_in(const Statement& statement) { return names_from(statement, 0); }

Names destinations(const Statement& statement) {
  if (!sets_first_operand(statement)) return {};
  Names names = names_in(statement.operands[0]);
  if (statement.has("cc")) names.push_back(carry);
  return names;
}

Names sources(const Statement& statement) {
  Names names = names_from(statement, sets_first_operand(statement) ? 1 : 0);
  if (!statement.guard.empty()) names.emplace_back(statement.guard);
  if (statement.is("addc") || statement.is("subc") || statement.is("madc")) names.push_back(carry);
  return names;
}

bool reads_clock(const Statement& statement) {
  return std::ranges::any_of(sources(statement), [](std::string_view name) {
    return name.starts_with("%clock") || name.starts_with("%globaltimer");
  });
}

std::size_t lane_bytes(const Statement& access) {
  if (access.word.ends_with("128")) return 16;
  for (const std::size_t bytes : {1, 2, 4, 8}) {
    if (access.word.ends_with(std::to_string(8 * bytes))) return bytes;
  }
  return 16;
}

std::set<std::string_view> set_once(const Function& function) {
  std::map<std::string_view, int> counts;
  for (const Statement& statement : function.body) {
    for (const std::string_view name : destinations(statement)) ++counts[name];
  }
  std::set<std::string_view> names;
  for (const auto& [name, count] : counts) {
    if (count == 1) names.insert(name);
  }
  return names;
}

Address address_in(const Tokens& operand) {
  if (operand.size() < 3 || !is_address(operand)) return {};
  if (operand.size() == 3) return {operand[1], 0};
  const std::string& number = operand[3];
  std::size_t offset = 0;
  const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), offset);
  const bool plain = operand.size() == 5 && operand[2] == "+" && error == std::errc() &&
                     end == number.data() + number.size() && (number[0] != '0' || offset == 0);
  return {operand[1], plain ? std::optional(offset) : std::nullopt};
}

Call call_in(const Statement& statement) {
  Call call;
  std::span<const Tokens> rest = statement.operands;
  if (sets_first_operand(statement)) {
    call.results = listed_in(rest[0]);
    rest = rest.subspan(1);
  }
  if (!rest.empty()) call.callee = rest[0][0];
  if (rest.size() > 1) call.arguments = listed_in(rest[1]);
  return call;
}

bool declares(const Variable& variable, std::string_view name) {
  if (variable.declarator.back() != ">") return name == variable.name;
  return name.starts_with(variable.name) && name.size() > variable.name.size() &&
         name.find_first_not_of("0123456789", variable.name.size()) == std::string_view::npos;
}

}  // namespace fatkernel::ptx
