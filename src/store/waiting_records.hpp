#pragma once

#include <filesystem>
#include <vector>

#include "record/record.hpp"

// Another program can hold a store: with a write, or with an open cursor if the store has no
// write-ahead log. New records then wait in a second store beside it, where readers find them too.
namespace infermeter {

std::filesystem::path waiting_store_of(const std::filesystem::path& store);

// Throws BadInput now where `save_records` would fail after the measurement.
void require_usable_store(const std::filesystem::path& store);
// A store that is held or cannot be read counts as one without a history.
void apply_stored_history(std::vector<Record>& records, const std::filesystem::path& store);
// Saves all of them or none, and leaves the store closed. Throws Failure.
void save_records(const std::filesystem::path& store, const std::vector<Record>& records);

// Moves the records that wait into the store, if it can be written now.
void take_in_waiting_records(const std::filesystem::path& store);

}  // namespace infermeter
