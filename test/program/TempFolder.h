#pragma once

// By its path, since some of the tests that use this see only the public headers.
#include "../../TaskManager/program/ScratchFolder.h"

#include <filesystem>
#include <fstream>
#include <string_view>
#include <vector>

namespace ceria::test {

class TempFolder : public detail::ScratchFolder {
public:
    /// Makes or replaces a file and its folders, and gives its path.
    // NOLINTNEXTLINE(modernize-use-nodiscard): the path is a convenience
    std::filesystem::path write(const std::filesystem::path& name, std::string_view bytes) const {
        std::filesystem::path file = path() / name;
        std::filesystem::create_directories(file.parent_path());
        std::ofstream(file, std::ios::binary) << bytes;
        return file;
    }

    [[nodiscard]] std::vector<std::filesystem::path> files() const {
        return {std::filesystem::directory_iterator(path()), std::filesystem::directory_iterator()};
    }
};

} // namespace ceria::test
