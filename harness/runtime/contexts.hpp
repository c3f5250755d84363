// With driver 580 a context has a slow state, in which every dependent launch takes 0.18 µs longer,
// in graphs and on streams alike. Count its plain launches, but at most eight for each stream that
// it ever had: the sixteenth starts that state, and only the context's end stops it. Launches of
// graphs do not count. So one stream is safe, two are not, and a context of its own keeps the state
// in or out.
//
// The driver runs a copy or a memset node in the context that owns its memory, and each change of
// context costs about 140 µs. A memset that is captured from a stream stays in that stream's.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include <cuda.h>

#include "harness/model/mix.hpp"
#include "harness/runtime/runtime.hpp"

namespace fatkernel {

/// Makes a context the thread's current one for as long as it lives. Null changes nothing.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  bool is_pushed_;
};

/// A CUDA context on the current GPU, beside the primary one. It can use the others' memory.
class PrivateContext {
 public:
  /// Null if the driver gives no more contexts, as in exclusive compute mode. It is not current.
  static std::unique_ptr<PrivateContext> create();

  [[nodiscard]] CUcontext handle() const { return context_.get(); }
  /// The context stays in its fast state while all plain launches are on this stream.
  [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }
  /// Whether the memory that the buffer borrows has the same address here. A module's variable has
  /// not.
  [[nodiscard]] bool reaches(const Buffer& buffer) const;

 private:
  static void destroy(CUcontext context);

  Owner<CUcontext, destroy> context_;
  Stream stream_;
};

/// Contexts that serve one mix after another, since each takes about 0.1 s to create.
class ContextPool {
 public:
  /// Up to `count`. Beside `spare_bytes`, it leaves free four times what it holds, since other
  /// programs may share the GPU.
  std::span<const std::unique_ptr<PrivateContext>> take(std::size_t count, std::size_t spare_bytes);
  /// Gives their memory back. Nothing that was made in them may be left.
  void clear() { contexts_.clear(); }

 private:
  std::vector<std::unique_ptr<PrivateContext>> contexts_;
};

/// More than a context takes on any GPU so far; on an H100 it is about half of this.
inline constexpr std::size_t context_bytes = std::size_t{1} << 30;

}  // namespace fatkernel
