#pragma once

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>

namespace ceria::detail {

/// A new folder for this user alone. It goes, with all that it holds, at the end of the scope.
class ScratchFolder {
public:
    /// Throws `std::system_error` if the folder for temporary files cannot be written.
    ScratchFolder() {
        std::string name = (std::filesystem::temp_directory_path() / "ceria-XXXXXX").string();
        if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category(), name);
        path_ = std::filesystem::canonical(name);
    }
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;
    ~ScratchFolder() {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
    }

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }

private:
    std::filesystem::path path_;
};

} // namespace ceria::detail
