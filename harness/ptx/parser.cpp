#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "harness/ptx/lexer.hpp"
#include "harness/ptx/ptx.hpp"
#include "harness/support/arithmetic.hpp"
#include "harness/support/text.hpp"

namespace fatkernel::ptx {
namespace {

constexpr std::size_t max_variable_bytes = std::size_t{1} << 40;

bool is_directive(std::string_view token) {
  return token.size() > 1 && token[0] == '.' && !is_digit(token[1]);
}

std::optional<StateSpace> space_of(std::string_view token) {
  constexpr std::string_view names[] = {".global", ".const", ".shared", ".local", ".param", ".reg"};
  const auto* const found = std::ranges::find(names, token.substr(0, token.find(':')));
  if (found == std::end(names)) return std::nullopt;
  return static_cast<StateSpace>(found - names);
}

/// 0 if it is not a type that has a size.
std::size_t bytes_of_type(std::string_view type) {
  if (type == "f16x2") return 4;
  if (type.size() < 2 || std::string_view("busf").find(type[0]) == std::string_view::npos) return 0;
  for (const std::size_t bytes : {1, 2, 4, 8, 16}) {
    if (type.substr(1) == std::to_string(8 * bytes)) return bytes;
  }
  return 0;
}

/// Of `{a, {b, c}}`: 2.
std::size_t count_items(const Tokens& list) {
  std::size_t items = list.empty() ? 0 : 1;
  int depth = 0;
  for (const std::string& token : list) {
    depth += token == "{" ? 1 : 0;
    depth -= token == "}" ? 1 : 0;
    items += token == "," && depth == 1 ? 1 : 0;
  }
  return items;
}

class Parser {
 public:
  explicit Parser(Module& module) : module_(module), lexer_(module.name, module.text) {}

  void read_module() {
    read_header();
    while (!lexer_.peek().empty()) read_item();
  }

 private:
  void read_header() {
    if (!lexer_.take_if(".version")) lexer_.fail("this is not PTX, which starts with .version");
    const std::string_view version = lexer_.peek();
    const std::size_t dot = version.find('.');
    if (dot == 0 || dot > 2 || dot + 2 != version.size() ||
        std::ranges::count_if(version, is_digit) + 1 != std::ssize(version)) {
      lexer_.fail("a .version is written like 9.0");
    }
    module_.version = (10 * std::stoi(std::string(version))) + (version.back() - '0');
    lexer_.take();
    lexer_.expect(".target");
    do {
      std::string word = lexer_.take();
      if (word == "debug") module_.is_debug = true;
      if (word.starts_with("sm_") || word.starts_with("compute_")) {
        module_.target = word.replace(0, word.find('_'), "sm");
      }
    } while (lexer_.take_if(","));
    if (module_.architecture() <= 0) lexer_.fail("the .target names no architecture");
    lexer_.expect(".address_size");
    lexer_.expect("64");
    module_.header_end = lexer_.last_end();
  }

  void read_item() {
    const std::size_t begin = lexer_.position();
    bool is_extern = false;
    for (const char* linkage : {".visible", ".weak", ".common", ".extern"}) {
      if (lexer_.take_if(linkage)) is_extern = linkage == std::string_view(".extern");
    }
    const std::string_view next = lexer_.peek();
    if (next == ".entry" || next == ".func") {
      add(read_function(begin));
    } else if (space_of(next)) {
      std::vector<Variable> variables = read_declaration();
      for (Variable& variable : variables) {
        variable.is_extern = is_extern;
        variable.begin = begin;
        variable.end = variables.size() == 1 ? lexer_.last_end() : begin;
        module_.variable_places.try_emplace(variable.name, module_.variables.size());
        module_.variables.push_back(std::move(variable));
      }
    } else if (next == ".file" || next == ".loc") {
      skip_line();
    } else if (lexer_.take_if(".section")) {
      while (lexer_.take() != "}") {
      }
    } else if (is_directive(next)) {
      read_operands();
    } else {
      lexer_.fail(fmt::format("expected a directive in the PTX, but found {:.40}", next));
    }
  }

  void add(Function function) {
    const auto [place, is_new] =
        module_.function_places.try_emplace(function.name, module_.functions.size());
    if (is_new) module_.functions.emplace_back();
    Function& known = module_.functions[place->second];
    if (known.is_defined && function.is_defined) lexer_.fail(function.name + " is defined twice");
    const bool has_prototype = known.has_prototype || !function.is_defined;
    if (!known.is_defined) known = std::move(function);
    known.has_prototype = has_prototype;
  }

  void skip_line() {
    const std::size_t line = lexer_.line();
    while (!lexer_.peek().empty() && lexer_.line() == line) lexer_.take();
  }

  /// Inline assembly may put a statement on the line of a `.loc`, so this counts its parts.
  void skip_location() {
    const auto skip_numbers = [&] {
      while (!lexer_.peek().empty() && is_digit(lexer_.peek()[0])) lexer_.take();
    };
    for (skip_numbers(); lexer_.take_if(","); skip_numbers()) {
      if (lexer_.take() == "function_name") lexer_.take();
      lexer_.take_if("+");
    }
  }

  std::size_t read_number(Tokens& taken) {
    std::string_view text = lexer_.peek();
    if (text.ends_with('U')) text.remove_suffix(1);
    int base = text.size() > 1 && text[0] == '0' ? 8 : 10;
    if (text.starts_with("0x") || text.starts_with("0X")) base = 16;
    text.remove_prefix(base == 16 ? 2 : 0);
    std::size_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
    if (error != std::errc() || end != text.data() + text.size() || value > max_variable_bytes) {
      lexer_.fail(fmt::format("expected a size in the PTX, but found {:.40}", lexer_.peek()));
    }
    taken.push_back(lexer_.take());
    return value;
  }

  std::string read_name() {
    if (!is_name(lexer_.peek())) {
      lexer_.fail(fmt::format("expected a name in the PTX, but found {:.40}", lexer_.peek()));
    }
    return lexer_.take();
  }

  /// Up to a comma or a semicolon that is in no brackets.
  Tokens read_operand() {
    Tokens tokens;
    std::string closers;
    while (!closers.empty() || (lexer_.peek() != "," && lexer_.peek() != ";")) {
      const char first = lexer_.peek().empty() ? ' ' : lexer_.peek()[0];
      if (const auto kind = std::string_view("([{").find(first); kind != std::string_view::npos) {
        closers += ")]}"[kind];
      } else if (std::string_view(")]};").find(first) != std::string_view::npos) {
        if (!closers.ends_with(first))
          lexer_.expect(closers.empty() ? ";" : closers.substr(closers.size() - 1));
        closers.pop_back();
      }
      tokens.push_back(lexer_.take());
    }
    if (tokens.empty()) lexer_.fail("an operand is missing");
    return tokens;
  }

  std::vector<Tokens> read_operands() {
    std::vector<Tokens> operands;
    if (lexer_.take_if(";")) return operands;
    do {
      operands.push_back(read_operand());
    } while (lexer_.take_if(","));
    lexer_.expect(";");
    return operands;
  }

  /// All that precedes the name. `bytes` is then that of one element.
  Variable read_type() {
    Variable variable;
    if (!space_of(lexer_.peek())) lexer_.expect(".param");
    variable.space = *space_of(lexer_.peek());
    Tokens& tokens = variable.declarator;
    std::size_t alignment = 0;
    std::size_t lanes = 1;
    bool of_pointee = false;
    while (is_directive(lexer_.peek())) {
      const std::string word = tokens.emplace_back(lexer_.take()).substr(1);
      if (word == "align") {
        const std::size_t stated = read_number(tokens);
        if (!std::has_single_bit(stated)) lexer_.fail("an alignment must be a power of two");
        if (!of_pointee) alignment = stated;
      } else if (word == "attribute") {
        while (tokens.emplace_back(lexer_.take()) != ")") {
          variable.is_managed = variable.is_managed || tokens.back() == ".managed";
        }
      } else if (word == "v2" || word == "v4") {
        lanes = word[1] - '0';
      } else if (bytes_of_type(word) > 0 || word == "pred" || word.ends_with("ref")) {
        variable.type = word;
      }
      of_pointee = of_pointee || word == "ptr";
    }
    variable.bytes = lanes * bytes_of_type(variable.type);
    variable.alignment = alignment > 0 ? alignment : std::max<std::size_t>(variable.bytes, 1);
    return variable;
  }

  Variable read_variable(Variable variable) {
    Tokens& tokens = variable.declarator;
    variable.name = tokens.emplace_back(read_name());
    const auto grow = [&](std::size_t count) {
      if (count > 0 && variable.bytes > max_variable_bytes / count) {
        lexer_.fail(variable.name + " is larger than 1 TiB");
      }
      variable.bytes *= count;
    };
    bool unsized = false;
    while (lexer_.peek() == "[" || lexer_.peek() == "<") {
      const bool is_array = tokens.emplace_back(lexer_.take()) == "[";
      unsized = unsized || lexer_.peek() == "]";
      const std::size_t count = lexer_.peek() == "]" ? 1 : read_number(tokens);
      lexer_.expect(tokens.emplace_back(is_array ? "]" : ">"));
      if (is_array) grow(count);
      variable.is_array = is_array;
    }
    if (lexer_.take_if("=")) variable.initializer = read_operand();
    if (unsized) grow(count_items(variable.initializer));
    return variable;
  }

  std::vector<Variable> read_declaration() {
    const Variable type = read_type();
    std::vector<Variable> variables;
    do {
      variables.push_back(read_variable(type));
    } while (lexer_.take_if(","));
    lexer_.expect(";");
    return variables;
  }

  std::vector<Variable> read_parameters() {
    std::vector<Variable> parameters;
    if (!lexer_.take_if("(") || lexer_.take_if(")")) return parameters;
    std::size_t end = 0;
    do {
      Variable& parameter = parameters.emplace_back(read_variable(read_type()));
      parameter.offset = divide_up(end, parameter.alignment) * parameter.alignment;
      end = parameter.offset + parameter.bytes;
    } while (lexer_.take_if(","));
    lexer_.expect(")");
    return parameters;
  }

  Function read_function(std::size_t begin) {
    Function function{.is_entry = lexer_.take() == ".entry", .begin = begin};
    if (lexer_.take_if(".attribute")) {
      while (lexer_.take() != ")") {
      }
      lexer_.take_if(")");
    }
    function.results = read_parameters();
    function.name = read_name();
    function.parameters = read_parameters();
    while (is_directive(lexer_.peek())) {
      if (lexer_.take_if(".pragma")) {
        read_operands();
        continue;
      }
      std::vector<std::size_t>& numbers = function.directives[lexer_.take()];
      Tokens ignored;
      while (!lexer_.peek().empty() && is_digit(lexer_.peek()[0])) {
        numbers.push_back(read_number(ignored));
        lexer_.take_if(",");
      }
    }
    function.is_defined = !lexer_.take_if(";");
    function.body_begin = lexer_.position();
    if (function.is_defined) function.body = read_body();
    function.end = lexer_.last_end();
    return function;
  }

  std::vector<Statement> read_body() {
    using Kind = Statement::Kind;
    lexer_.expect("{");
    std::vector<Statement> body;
    for (std::size_t depth = 1;;) {
      if (lexer_.take_if("}")) {
        if (--depth == 0) return body;
        body.push_back({Kind::close});
      } else if (lexer_.take_if("{")) {
        ++depth;
        body.push_back({Kind::open});
      } else if (lexer_.take_if(".loc")) {
        skip_location();
      } else if (space_of(lexer_.peek())) {
        for (Variable& variable : read_declaration()) {
          body.push_back({.kind = Kind::declaration, .variable = std::move(variable)});
        }
      } else if (is_directive(lexer_.peek())) {
        std::string word = lexer_.take();
        body.push_back({Kind::directive, std::move(word), read_operands()});
      } else if (!lexer_.take_if(";")) {
        body.push_back(read_instruction_or_label());
      }
    }
  }

  Statement read_instruction_or_label() {
    Statement statement;
    if (lexer_.take_if("@")) {
      statement.guard_negated = lexer_.take_if("!");
      statement.guard = read_name();
    }
    if (lexer_.peek().empty()) lexer_.expect("}");
    statement.word = read_name();
    if (statement.guard.empty() && lexer_.take_if(":")) {
      statement.kind = Statement::Kind::label;
      return statement;
    }
    while (is_directive(lexer_.peek())) statement.word += lexer_.take();
    statement.operands = read_operands();
    return statement;
  }

  Module& module_;
  Lexer lexer_;
};

}  // namespace

Module parse(std::string name, std::string text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  text.erase(text.find_last_not_of('\0') + 1);  // NVRTC's output is often saved with its end.
  Module module{std::move(name), std::move(text)};
  Parser(module).read_module();
  return module;
}

}  // namespace fatkernel::ptx
