# Compiler flags for all of the project's own code. None reaches a user's targets.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
set(CMAKE_COMPILE_WARNING_AS_ERROR ${FATKERNEL_WARNINGS_AS_ERRORS})

# Errors in JSON then name the key. This also renames the exceptions, so all files must agree on it.
add_compile_definitions($<$<COMPILE_LANGUAGE:CXX>:JSON_DIAGNOSTICS=1>)

if(FATKERNEL_SANITIZE)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=address,undefined;-fno-sanitize-recover=all;-g1>")
  add_link_options(-fsanitize=address -fsanitize=undefined)
endif()
