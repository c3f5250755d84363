// Requests to end the program: SIGINT, SIGTERM and SIGHUP.
#pragma once

namespace fatkernel {

/// While one lives, in any thread, such a request only sets `is_asked_to_end`. It takes effect when
/// the last is gone, and with it the temporary files. A signal that the program ignores or handles
/// by itself is left alone.
class HeldSignals {
 public:
  HeldSignals();
  ~HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
};

bool is_asked_to_end();

/// From now on, such a request writes `text` to standard error as it ends the program. The text
/// must last as long as the program.
void announce_ending(const char* text);

}  // namespace fatkernel
