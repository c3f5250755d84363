#pragma once

namespace fatkernel {

/// The project's version, and the commit that this program was built from ("unknown" outside git).
extern const char* const version;
extern const char* const commit;

}  // namespace fatkernel
