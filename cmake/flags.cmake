# Compiler flags for all of the project's own code. None reaches a user's targets.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
set(CMAKE_COMPILE_WARNING_AS_ERROR ${FATKERNEL_WARNINGS_AS_ERRORS})

# Without NDEBUG, as under FetchContent with no build type, g++ 12 misreads fmt 9 at -O3.
add_compile_options($<$<AND:$<COMPILE_LANG_AND_ID:CXX,GNU>,$<CONFIG:>>:-Wno-stringop-overflow>)

# Errors in JSON then name the key. This also renames the exceptions, so all files must agree on it.
add_compile_definitions($<$<COMPILE_LANGUAGE:CXX>:JSON_DIAGNOSTICS=1>)

# Code that is timed or plans is `hot`. Code that mostly waits for files and other programs is `cool`,
# and builds much sooner for it.
set(optimized $<AND:$<COMPILE_LANGUAGE:CXX>,$<NOT:$<CONFIG:Debug>>>)
set(hot $<${optimized}:-O3>)
set(cool $<${optimized}:-O1>)

if(FATKERNEL_SANITIZE)
  set(hot $<${optimized}:-O1>) # Instrumented code takes several times as long to optimise.
  set(cool $<${optimized}:-O0>)
  add_compile_definitions($<$<COMPILE_LANGUAGE:CXX>:_GLIBCXX_ASSERTIONS>)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=address,undefined;-fno-sanitize-recover=all;-g1>")
  # Once instrumented, std::regex trips this warning in g++ 12. Other builds keep it.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-maybe-uninitialized>)
  add_link_options(-fsanitize=address -fsanitize=undefined)
endif()
