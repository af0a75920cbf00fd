#include "cuda/ChildProcess.h"

#include "cuda/Compilers.h"

#include <fmt/core.h>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <memory>
#include <string_view>
#include <system_error>

namespace ceria::detail {

namespace {

std::vector<std::string> environment_with(const std::map<std::string, std::string>& settings) {
    std::vector<std::string> environment;
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        if (!settings.contains(std::string(text.substr(0, text.find('='))))) environment.emplace_back(text);
    }
    for (const auto& [name, value] : settings) environment.push_back(fmt::format("{}={}", name, value));
    return environment;
}

std::vector<const char*> null_ended(const std::vector<std::string>& words) {
    std::vector<const char*> pointers = pointers_to(words);
    pointers.push_back(nullptr);
    return pointers;
}

pid_t start_child(const std::vector<std::string>& command, const std::vector<std::string>& environment,
                  const std::filesystem::path& log) {
    const auto require = [&](int error) {
        if (error != 0) throw std::system_error(error, std::generic_category(), command.front());
    };
    posix_spawn_file_actions_t files;
    require(posix_spawn_file_actions_init(&files));
    const std::unique_ptr<posix_spawn_file_actions_t, int (*)(posix_spawn_file_actions_t*)> files_owner(
        &files, posix_spawn_file_actions_destroy);
    require(posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0));
    require(posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600));
    require(posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO));

    // A child that inherited an ignored SIGCHLD could not wait for its own children.
    posix_spawnattr_t attributes;
    require(posix_spawnattr_init(&attributes));
    const std::unique_ptr<posix_spawnattr_t, int (*)(posix_spawnattr_t*)> attributes_owner(&attributes,
                                                                                           posix_spawnattr_destroy);
    sigset_t signals;
    sigemptyset(&signals);
    require(posix_spawnattr_setsigmask(&attributes, &signals));
    sigaddset(&signals, SIGCHLD);
    require(posix_spawnattr_setsigdefault(&attributes, &signals));
    require(posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));

    pid_t child = 0;
    require(posix_spawnp(&child, command.front().c_str(), &files, &attributes,
                         const_cast<char* const*>(null_ended(command).data()),
                         const_cast<char* const*>(null_ended(environment).data())));
    return child;
}

} // namespace

bool child_fails(const std::vector<std::string>& command, const std::map<std::string, std::string>& settings,
                 const std::filesystem::path& log) {
    const pid_t child = start_child(command, environment_with(settings), log);
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return status != 0;
}

} // namespace ceria::detail
