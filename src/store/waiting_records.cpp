#include "store/waiting_records.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include "base/system/files.hpp"
#include "base/text.hpp"
#include "store/store.hpp"

namespace infermeter {
namespace {

namespace fs = std::filesystem;

constexpr Duration brief_timeout = std::chrono::milliseconds(200);
constexpr Duration saving_timeout = std::chrono::seconds(3);

// One process at a time adds to the waiting store, or empties it.
FileDescriptor turn_at(const fs::path& waiting) {
  FileDescriptor folder(open(waiting.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  flock(folder.get(), LOCK_EX);
  return folder;
}

}  // namespace

fs::path waiting_store_of(const fs::path& store) {
  std::error_code unreadable;
  return weakly_canonical(absolute(store), unreadable) += "-waiting";
}

void require_usable_store(const fs::path& store) try {
  Store::open_for_writing(store, brief_timeout);
} catch (const StoreHeld&) {  // The records can wait.
}

void apply_stored_history(std::vector<Record>& records, const fs::path& store) {
  std::vector<History> histories(records.size());
  try {
    const Store opened = Store::open_for_writing(store, brief_timeout);
    for (std::size_t i = 0; i < records.size(); ++i) {
      if (records[i].speed) histories[i] = opened.history_for(records[i]);
    }
  } catch (const Failure&) {  // Saving the records meets the store's fault again, and reports it.
  }
  for (std::size_t i = 0; i < records.size(); ++i) apply_history(records[i], histories[i]);
}

void save_records(const fs::path& store, const std::vector<Record>& records) try {
  take_in_waiting_records(store);
  Store::open_for_writing(store, saving_timeout).add(records);
} catch (const StoreHeld&) {
  const fs::path waiting = waiting_store_of(store);
  const FileDescriptor turn = turn_at(waiting);
  Store beside = Store::open_for_writing(waiting);
  std::error_code not_ours;
  permissions(waiting, status(store).permissions(), not_ours);
  beside.add(records);
  fmt::print(stderr, "note: another program holds the store, so the new records wait in {}\n",
             one_line(waiting.string()));
}

void take_in_waiting_records(const fs::path& store) try {
  const fs::path waiting = waiting_store_of(store);
  if (std::error_code unreadable; !exists(waiting, unreadable)) return;
  const FileDescriptor turn = turn_at(waiting);
  if (!exists(waiting) || is_write_protected(waiting)) return;
  Store target = Store::open_for_writing(store, brief_timeout);
  target.add(Store::open_for_reading(waiting).records(Store::Samples::include));
  remove(waiting);
} catch (const Failure&) {  // They wait on, and the caller meets the store's fault for itself.
}

}  // namespace infermeter
