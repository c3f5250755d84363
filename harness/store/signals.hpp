// Requests to end the program: SIGINT, SIGTERM and SIGHUP.
#pragma once

namespace fatkernel {

/// While one lives, in any thread, such a request only sets `is_asked_to_end`. It takes effect when
/// the last is gone, and with it the temporary files. It does nothing unless the program has
/// called `handle_requests_to_end`, so the library leaves a user's signals alone.
class HeldSignals {
 public:
  HeldSignals();
  ~HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
};

bool is_asked_to_end();

/// From now on, such a request can be held, and writes `text` to standard error as it ends the
/// program. The text must last that long. A signal that is ignored or has a handler is left alone.
void handle_requests_to_end(const char* text);

}  // namespace fatkernel
