#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// These functions use the kernel's files of one value each.
namespace infermeter::sysfs {

using Path = std::filesystem::path;

// Returns in order what the shell patterns match under `root`. Links to one thing count once.
std::vector<Path> find(const Path& root, const std::vector<std::string>& patterns);

// Text is read without its newline. These throw a Failure that names the file, and any remedy.
std::string read(const Path& file);
std::int64_t read_number(const Path& file);
void write(const Path& file, const std::string& value);

// These two never throw, and serve files that a machine need not have.
std::string text_in(const Path& file);
std::optional<std::int64_t> number_in(const Path& file);

Path cpu_folder(const Path& root, int core);
// Returns the devfreq folders of GPUs.
std::vector<Path> gpu_clock_folders(const Path& root);
std::optional<std::int64_t> highest_gpu_hertz(const Path& folder);

}  // namespace infermeter::sysfs
