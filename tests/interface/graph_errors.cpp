// The types of the errors.
#include <stdexcept>
#include <type_traits>

#include <fatkernel/graph.hpp>

template <class... Errors>
constexpr bool are_errors = (std::is_base_of_v<fatkernel::Error, Errors> && ...);

static_assert(std::is_base_of_v<std::runtime_error, fatkernel::Error>);
static_assert(are_errors<fatkernel::CudaError, fatkernel::InputError, fatkernel::NoGpuError,
                         fatkernel::UnsupportedError>);
