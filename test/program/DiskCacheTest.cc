#include "program/DiskCache.h"

#include "Catch.h"
#include "program/StoredProgram.h"
#include "program/TempFolder.h"

#include <atomic>
#include <set>
#include <thread>

namespace ceria::detail::disk_cache_test {
namespace {

namespace fs = std::filesystem;
using test::TempFolder;

TEST_CASE("the disk cache gives back what was stored under the same key") {
    const TempFolder folder;
    const fs::path missing = folder.path() / "not/yet";
    const std::string payload("a\0b", 3);
    CHECK_FALSE(DiskCache(missing).load("key"));
    DiskCache(missing).store("key", payload);
    CHECK(DiskCache(missing).load("key") == payload);
    CHECK_FALSE(DiskCache(missing).load("other"));
}

TEST_CASE("an entry that is cut short or garbled anywhere is a miss") {
    const TempFolder folder;
    const DiskCache cache(folder.path());
    cache.store("key", "payload");
    const fs::path file = folder.files().at(0);
    std::string whole(fs::file_size(file), '\0');
    std::ifstream(file, std::ios::binary).read(whole.data(), std::ssize(whole));

    for (std::size_t i = 0; i < whole.size(); ++i) {
        CAPTURE(i);
        folder.write(file, whole.substr(0, i));
        CHECK_FALSE(cache.load("key"));
        std::string garbled = whole;
        garbled[i] ^= 1;
        folder.write(file, garbled);
        CHECK_FALSE(cache.load("key"));
    }
    cache.store("key", "payload");
    CHECK(cache.load("key") == "payload");
}

TEST_CASE("an entry of another key under the same file name is a miss") {
    const TempFolder first;
    const TempFolder second;
    DiskCache(first.path()).store("one", "1");
    DiskCache(second.path()).store("two", "2");
    fs::rename(first.files().at(0), second.files().at(0));
    CHECK_FALSE(DiskCache(second.path()).load("two"));
}

TEST_CASE("a cache folder that cannot be written only misses") {
    const TempFolder folder;
    // Unlike a mode without the write bit, these stop root too.
    const fs::path place = GENERATE(false, true) ? fs::path("/proc/self") : folder.write("file", "") / "below";
    DiskCache(place).store("key", "payload");
    CHECK_FALSE(DiskCache(place).load("key"));
}

TEST_CASE("a full cache drops its least recently used entries and no other file") {
    const TempFolder folder;
    const std::string payload(1000, 'x');
    const fs::path notes = folder.write("notes.ceria", payload + payload);
    const DiskCache cache(folder.path(), 2500);
    cache.store("first", payload);
    cache.store("second", payload);
    for (const fs::path& file : folder.files()) {
        fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
    }
    REQUIRE(cache.load("first"));
    cache.store("third", payload);
    cache.store("too large", std::string(2500, 'x'));

    CHECK(cache.load("first"));
    CHECK_FALSE(cache.load("second"));
    CHECK(cache.load("third"));
    CHECK(fs::exists(notes));
    CHECK(folder.files().size() == 3);
}

TEST_CASE("readers always find a whole entry while others replace it") {
    const TempFolder folder;
    const std::string payload(20'000, 'x');
    DiskCache(folder.path()).store("key", payload);
    std::atomic<int> faults = 0;
    {
        std::vector<std::jthread> users(4);
        for (std::jthread& user : users) {
            user = std::jthread([&] {
                for (int i = 0; i < 50; ++i) {
                    DiskCache(folder.path()).store("key", payload);
                    if (DiskCache(folder.path()).load("key") != payload) ++faults;
                }
            });
        }
    }
    CHECK(faults == 0);
    CHECK(folder.files().size() == 1);
}

TEST_CASE("the text, the options and the driver each make a separate key") {
    const auto key = [](const char* text, const char* options, const char* driver) {
        return program_key({"k.cl", text, options, {}, true}, {"device", driver});
    };
    const std::set keys{key("a", "b", "c"), key("x", "b", "c"), key("a", "x", "c"), key("a", "b", "x"),
                        key("", "ba", "c")};
    CHECK(keys.size() == 5);
}

TEST_CASE("bytes of another format do not decode as a program") {
    const std::string whole = encode({{1, 2}, {3}, {9}, {Signature{}}});
    CHECK(decode_program(whole));
    CHECK_FALSE(decode_program(whole.substr(0, whole.size() - 1)));
    CHECK_FALSE(decode_program("\x01"));
}

} // namespace
} // namespace ceria::detail::disk_cache_test
