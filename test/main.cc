#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

#include "program/TempFolder.h"

#include <cstdlib>

int main(int argc, char** argv) { // NOLINT(bugprone-exception-escape)
    // Managers of one run share built programs, and the user's caches are left alone.
    const ceria::test::TempFolder cache;
    setenv("CERIA_CACHE_DIR", (cache.path() / "ceria").c_str(), 1);
    setenv("POCL_CACHE_DIR", (cache.path() / "pocl").c_str(), 0);
    setenv("CUDA_CACHE_PATH", (cache.path() / "nvidia").c_str(), 0);
    return Catch::Session().run(argc, argv);
}
