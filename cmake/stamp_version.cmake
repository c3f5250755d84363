# Run at every build. It rewrites OUTPUT only when the commit has changed, so that nothing relinks
# without need. Files that git does not track, and recorded results, do not make a build dirty.
# For a copy of the sources that has no history, the variable FATKERNEL_COMMIT names the commit.
set(COMMIT unknown)
if("$ENV{FATKERNEL_COMMIT}" MATCHES "^[0-9A-Za-z.+-]+$")
  set(COMMIT $ENV{FATKERNEL_COMMIT})
elseif(EXISTS ${SOURCE_DIR}/.git)
  execute_process(
    COMMAND git rev-parse --short=12 HEAD WORKING_DIRECTORY ${SOURCE_DIR}
    RESULT_VARIABLE failed OUTPUT_VARIABLE head OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT failed)
    execute_process(
      COMMAND git diff --quiet HEAD -- . :!results WORKING_DIRECTORY ${SOURCE_DIR}
      RESULT_VARIABLE changed ERROR_QUIET)
    set(COMMIT ${head})
    if(changed)
      string(APPEND COMMIT -dirty)
    endif()
  endif()
endif()
configure_file(${SOURCE_DIR}/harness/report/version.cpp.in ${OUTPUT} @ONLY)
