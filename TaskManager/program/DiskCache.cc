#include "program/DiskCache.h"

#include "program/Digest.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <vector>

namespace ceria::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view extension = ".ceria";

/// An entry is this, the payload's digest and the payload.
std::string heading(std::string_view key) {
    return fmt::format("ceria cache {}\n{}", key.size(), key);
}

/// Whether a file is an entry, or one that a process was still writing.
bool is_ours(std::string_view name) {
    if (!name.ends_with(extension)) return false;
    name.remove_suffix(extension.size());
    return (name.size() == digest_length || name.size() == 2 * digest_length) &&
           name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

void mark_used(const fs::path& file) {
    std::error_code ignored;
    fs::last_write_time(file, fs::file_time_type::clock::now(), ignored);
}

} // namespace

fs::path DiskCache::path_of(std::string_view key) const {
    return folder_ / digest(key).append(extension);
}

std::optional<std::string> DiskCache::load(std::string_view key) const {
    const fs::path file = path_of(key);
    std::error_code error;
    const std::uintmax_t size = fs::file_size(file, error);
    const std::string expected = heading(key);
    if (error || size > capacity_ || size < expected.size() + digest_length) return std::nullopt;

    std::string entry(size, '\0');
    if (!std::ifstream(file, std::ios::binary).read(entry.data(), std::ssize(entry))) return std::nullopt;
    std::string payload = entry.substr(expected.size() + digest_length);
    if (!entry.starts_with(expected + digest(payload))) return std::nullopt;
    mark_used(file);
    return payload;
}

void DiskCache::store(std::string_view key, std::string_view payload) const {
    const std::string entry = heading(key).append(digest(payload)).append(payload);
    if (entry.size() > capacity_) return;
    std::error_code error;
    fs::create_directories(folder_, error);

    // Readers see the old entry or the new one, never a part.
    std::random_device random;
    const fs::path draft = folder_ / fmt::format("{}{:08x}{:08x}{}", digest(key), random(), random(), extension);
    std::ofstream stream(draft, std::ios::binary);
    stream.write(entry.data(), std::ssize(entry));
    stream.close();
    mark_used(draft);
    if (stream) fs::rename(draft, path_of(key), error);
    if (!stream || error) fs::remove(draft, error);
    trim();
}

std::vector<DiskCache::Entry> DiskCache::entries() const {
    std::vector<Entry> entries;
    std::error_code error;
    for (fs::directory_iterator file(folder_, error), end; !error && file != end; file.increment(error)) {
        if (!is_ours(file->path().filename().string())) continue;
        std::error_code gone;
        const std::uintmax_t size = file->file_size(gone);
        if (!gone) entries.push_back({file->last_write_time(gone), size, file->path()});
    }
    return entries;
}

void DiskCache::trim() const {
    std::vector<Entry> entries = this->entries();
    std::error_code error;
    std::ranges::sort(entries, std::greater{}, &Entry::used);
    std::uintmax_t total = 0;
    for (const Entry& entry : entries) {
        total += entry.size;
        if (total > capacity_) fs::remove(entry.file, error);
    }
}

} // namespace ceria::detail
