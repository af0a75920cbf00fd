#include "Catch.h"
#include "ScriptedDevice.h"
#include "StandardError.h"
#include "Variable.h"

#include <cstdlib>
#include <vector>

namespace settings_test {

using namespace ceria;
using namespace ceria::test;

TEST_CASE("settings come from the environment") {
    const Variable workers("CERIA_CPU_WORKERS", " 3\r");
    const Variable fuse("CERIA_FUSE", "0");
    const Variable memory("CERIA_DEVICE_MEMORY", "3 GiB");
    const Variable path("CERIA_KERNEL_PATH", "a b::/c");
    const Variable cache("CERIA_CACHE_DIR", "");
    const Variable xdg("XDG_CACHE_HOME", "/x");
    const Config config;
    CHECK(config.cpu_workers == 3);
    CHECK_FALSE(config.fuse);
    CHECK(config.device_memory == 3ULL << 30U);
    CHECK(config.kernel_path == std::vector<std::filesystem::path>{"a b", "/c"});
    CHECK(config.cache_dir == "/x/ceria");
}

TEST_CASE("a malformed setting is refused with its name and value") {
    for (const auto& [name, value] : {std::pair{"CERIA_FUSE", "yes"},
                                      {"CERIA_PIPELINE", "2"},
                                      {"CERIA_ZERO_COPY", "off"},
                                      {"CERIA_CPU_WORKERS", "0"},
                                      {"CERIA_CPU_WORKERS", "4x"},
                                      {"CERIA_CPU_WORKERS", "-1"},
                                      {"CERIA_DEVICE_MEMORY", "1.5G"},
                                      {"CERIA_DEVICE_MEMORY", "99999999999T"}}) {
        const Variable variable(name, value);
        CHECK_HOLDS(message_of<UsageError>([] { const TaskManager manager; }),
                    std::string(name) + " is \"" + value + '"');
    }
    CHECK_THROWS_AS(TaskManager(plain_config(0)), UsageError);
}

TEST_CASE("an unknown CERIA_ variable gets a warning with the nearest name") {
    const Variable variable("CERIA_ZEROCOPY", "0");
    CHECK_HOLDS(standard_error_of([] { const TaskManager manager; }),
                "CERIA_ZEROCOPY is not a setting and is ignored; did you mean CERIA_ZERO_COPY?");
}

} // namespace settings_test
