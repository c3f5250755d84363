#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <fatkernel/graph.hpp>

#include "tests/api/kernels.hpp"

namespace fatkernel::test {

/// Each array's contents, by its name.
using Snapshot = std::map<std::string, std::vector<Word>>;

/// Names the arrays that differ. It is empty if none does.
std::string differences(const Snapshot& got, const Snapshot& want);

/// Two addresses of one array.
struct Mappings {
  Word* first;
  Word* second;
};

/// A program's arrays. Each is an allocation of its own, with first contents of its own.
class Memory {
 public:
  Word* device(std::size_t words = array_words);
  Word* pinned();
  Word* managed();
  Word* plain();
  /// Device memory that `buffers` leaves out.
  Word* unnamed();
  /// Device memory that holds these pointers.
  Word* const* table(const std::vector<Word*>& pointers);
  /// Device memory that holds each index of an array once.
  const Word* permutation();
  /// Device memory from cuMemCreate.
  Mappings mapped_twice();
  Word* variable(Variable variable);

  [[nodiscard]] std::vector<NamedBuffer> buffers() const;

  /// Gives every array its first contents. Until then they are undefined.
  void reset() const;
  [[nodiscard]] Snapshot first_contents() const;
  /// Waits for cudaStreamPerThread first.
  [[nodiscard]] Snapshot snapshot() const;

 private:
  struct Array {
    std::shared_ptr<void> data;
    std::string name;
    std::vector<Word> first_contents;
    bool is_named = true;
  };

  Word* add(const std::shared_ptr<void>& data, std::size_t words, const std::string& kind);

  std::vector<Array> arrays_;
};

}  // namespace fatkernel::test
