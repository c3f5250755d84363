// The code that a program hands to the driver: a fat binary, a cubin or PTX.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fatkernel::record {

/// Whether it is the record that nvcc puts in a program for each fat binary. Both last as long as
/// that program or library is loaded.
bool is_fat_binary_wrapper(const void* image);

/// All the bytes of the image, whose size the driver is not told. For a wrapper, its fat binary's.
std::string_view whole_image(const void* image);

/// "fatbin", "cubin" or "ptx".
const char* extension_of(std::string_view image);

/// Of a fat binary, only the code for these two architectures. Any other image stays whole.
std::string without_other_architectures(std::string_view image, int ptx_architecture,
                                        int binary_architecture);

/// Whether a fat binary or a cubin has all the bytes that its header says.
bool is_whole(std::string_view image);

bool has_ptx(std::string_view fat_binary);

/// The names of the variables whose values a program may set. Those that start with the address of
/// a function are left out, since that differs in another process.
std::vector<std::string> variables_in(const std::string& cubin);

}  // namespace fatkernel::record
