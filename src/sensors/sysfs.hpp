#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// The kernel's files of one value each.
namespace infermeter::sysfs {

using Path = std::filesystem::path;

// What the shell patterns match under `root`, in order, and once where links lead to one thing.
std::vector<Path> find(const Path& root, const std::vector<std::string>& patterns);

// Without the newline. These throw a Failure that names the file, and the remedy if there is one.
std::string read(const Path& file);
std::int64_t read_number(const Path& file);
void write(const Path& file, const std::string& value);

// For what a machine need not have.
std::string text_in(const Path& file);
std::optional<std::int64_t> number_in(const Path& file);

Path cpu_folder(const Path& root, int core);
// The devfreq folders of GPUs.
std::vector<Path> gpu_clock_folders(const Path& root);
std::optional<std::int64_t> highest_gpu_hertz(const Path& folder);

}  // namespace infermeter::sysfs
