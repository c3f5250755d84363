// Reading and writing whole files. Every error is an InputError that names the path and the cause.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace fatkernel {

struct File {
  std::filesystem::path path;
  std::string contents;
};

/// Refuses anything but a regular file of at most 256 MiB.
std::string read_file(const std::filesystem::path& path);

/// The first 4 KiB of a regular file, which tell what wrote it.
std::string read_start(const std::filesystem::path& path);

/// Throws unless `write_files` could write `path` now. It leaves nothing behind.
void require_writable(const std::filesystem::path& path);

/// Creates missing folders, writes every file beside its place, and only then renames them, in
/// order. A full disk therefore changes none of them, Ctrl-C leaves all of them old or all new,
/// and no reader sees half a file.
void write_files(const std::vector<File>& files);

// A process that is killed cannot remove its temporary files, so a later one does.

/// How the name of each temporary file or folder starts, after a dot if it is hidden. It says which
/// process on which machine owns it.
std::string temporary_prefix();

/// Removes what this user's processes left in `folder` under such names: those that have ended, and
/// after a day those of another machine or container. A process looks at each folder only once.
void remove_leftovers(const std::filesystem::path& folder);

}  // namespace fatkernel
