#include "program/KernelSource.h"

#include "Catch.h"
#include "program/LineMap.h"
#include "program/SourceFile.h"
#include "program/TempFolder.h"

#include <ceria/Error.h>

#include <fmt/format.h>

#include <algorithm>
#include <sys/stat.h>
#include <unistd.h>

namespace ceria::detail::kernel_source_test {
namespace {

namespace fs = std::filesystem;
using test::message_of;
using test::TempFolder;

KernelSource load(const fs::path& file, std::string_view options = {}) {
    return read_kernel_file(file, options, {});
}

std::string error_of(const fs::path& file, std::string_view options = {}) {
    return message_of<BuildError>([&] { load(file, options); });
}

int count(const KernelSource& source, std::string_view part) {
    int found = 0;
    for (auto at = source.text.find(part); at != std::string::npos; at = source.text.find(part, at + 1)) ++found;
    return found;
}

/// Where a log would place `marker`, if the compiler counted physical lines.
std::string place_of(const KernelSource& source, std::string_view marker) {
    const auto line = 1 + std::ranges::count(source.text.substr(0, source.text.find(marker)), '\n');
    return LineMap(source.text).translate(fmt::format("<kernel>:{}", line));
}

/// Headers 0.h to 39.h, each of which includes the next as `pattern` says, twice.
void write_diamonds(const TempFolder& folder, std::string_view pattern) {
    for (int i = 0; i < 40; ++i) {
        folder.write(fmt::format("{}.h", i),
                     fmt::format(fmt::runtime(pattern), fmt::arg("guard", fmt::format("GUARD_{}", i)),
                                 fmt::arg("next", fmt::format("#include \"{}.h\"\n", i + 1))));
    }
    folder.write("40.h", "#pragma once\nint bottom;");
}

TEST_CASE("a file's extension gives its language in any letter case") {
    const TempFolder folder;
    CHECK(load(folder.write("k.CU", "")).api == Api::cuda);
    CHECK(load(folder.write("k.Cl", "")).api == Api::opencl);
    const KernelSource ptx = load(folder.write("k.PTX", "#include \"absent.h\"\n"));
    CHECK((ptx.api == Api::cuda && ptx.is_ptx && ptx.text == "#include \"absent.h\"\n"));
}

TEST_CASE("a relative kernel file is taken from the first place that has it") {
    const TempFolder folder;
    fs::create_directories(folder.path() / "a/k.cl");
    folder.write("b/k.cl", "int second;");
    folder.write("c/k.cl", "int third;");
    const std::vector<fs::path> path{folder.path() / "a", folder.path() / "b", folder.path() / "c"};

    const KernelSource source = read_kernel_file("k.cl", "", path);
    CHECK(source.name == "k.cl");
    CHECK_HOLDS(source.text, "int second;");
    CHECK_HOLDS(read_kernel_text("#include <k.cl>", "", path).text, "int second;");

    const std::string message = message_of<BuildError>([&] { read_kernel_file("absent.cl", "", path); });
    CHECK_HOLDS(message, "absent.cl");
    CHECK_HOLDS(message, path[2].string());
    CHECK_HOLDS(message, fs::current_path().string());
    CHECK_HOLDS(message, fs::canonical("/proc/self/exe").parent_path().string());
}

TEST_CASE("every spelling of a file's path gives an equal source") {
    const TempFolder folder;
    folder.write("dir/h.h", "int h;");
    const fs::path file = folder.write("dir/k.cl", "#include \"h.h\"");
    fs::create_symlink(file, folder.path() / "link.cl");

    CHECK(load(file) == load(folder.path() / "dir/../dir/./k.cl"));
    CHECK(load(file) == load(fs::relative(file)));
    CHECK(load(file) == load(folder.path() / "link.cl"));
    CHECK(load(file) != load(file, "-DN=1"));
}

TEST_CASE("a header is looked for beside its includer, then in the -I folders") {
    const TempFolder folder;
    folder.write("main/a.h", "int beside;");
    folder.write("with space/a.h", "int in_option;");
    folder.write("with space/sub/b.h", "#include \"a.h\"");
    folder.write("with space/sub/a.h", "int beside_b;");
    const std::string options =
        fmt::format(fmt::runtime(GENERATE("-I\"{0}\"", "-I \"{0}\"", "\"-I{1}\"")),
                    (folder.path() / "with space").string(), fs::relative(folder.path() / "with space").string());

    CHECK_HOLDS(load(folder.write("main/k.cl", "#include \"a.h\""), options).text, "int beside;");
    CHECK_HOLDS(load(folder.write("main/k.cl", "#include <a.h>"), options).text, "int in_option;");
    const KernelSource source = load(folder.write("main/k.cl", "#include <sub//b.h>"), options + " -w");
    CHECK_HOLDS(source.text, "int beside_b;");
    CHECK(source.options == "-w");
    CHECK(source.is_complete);
}

TEST_CASE("macros in the options become part of the text") {
    const KernelSource source =
        read_kernel_text("", R"(-DA -D B=2  -cl-mad-enable -DC="a b" -DD=\"s\" -DE=' ' -DF(x)=x -UA -w)", {});
    CHECK_HOLDS(source.text,
                "#define A 1\n#define B 2\n#define C a b\n#define D \"s\"\n#define E ' '\n#define F(x) x\n#undef A\n");
    CHECK(source.options == "-cl-mad-enable -w");
}

TEST_CASE("a header that an option includes becomes part of the text, after the macros") {
    const TempFolder folder;
    const fs::path header = folder.write("first.h", "int forced;");
    const KernelSource source = load(folder.write("k.cl", "int own;"), "-include \"" + header.string() + "\" -DLATE");
    CHECK(source.options.empty());
    CHECK(source.text.find("#define LATE") < source.text.find("int forced;"));
    CHECK(source.text.find("int forced;") < source.text.find("int own;"));
}

TEST_CASE("malformed options are refused with the source's name") {
    const TempFolder folder;
    const fs::path file = folder.write("k.cl", "");
    CHECK_HOLDS(error_of(file, "-DA=\"b"), "k.cl: a quote is not closed");
    CHECK_HOLDS(error_of(file, "-w -I"), "k.cl: -I lacks its value");
    CHECK_HOLDS(error_of(file, "-DFILES=a/*"), "k.cl: a comment is not closed");
}

TEST_CASE("byte-order marks, CRLF and missing final newlines leave the lines as the files have them") {
    const TempFolder folder;
    const fs::path header = folder.write("h.h", "\xEF\xBB\xBF// café\r\nint in_header; // \\");
    const fs::path file = folder.write("k.cl", "\xEF\xBB\xBF#inc\\\r\nlude \"h.h\" /* a\r\nb */\r\nint after;");
    const KernelSource source = load(file, "-DA -DB");

    CHECK(count(source, "\xEF\xBB\xBF") == 0);
    CHECK(count(source, "\r") == 0);
    CHECK(place_of(source, "in_header") == header.string() + ":2");
    CHECK(place_of(source, "int after") == file.string() + ":4");
}

TEST_CASE("an include inside a comment or a string is not one") {
    const TempFolder folder;
    folder.write("h.h", "int spliced;");
    const KernelSource source = load(folder.write("k.cl", R"(/*
#include "h.h"
*/
// continued \
#include "h.h"
constant char s[] = "\
#include <h.h> /*";
#warning don't
/* the only one */ # include "h.h"
)"));
    CHECK(count(source, "int spliced;") == 1);
    CHECK(place_of(source, "the only one").ends_with("k.cl:9"));
    CHECK(source.text.find("int spliced;") > source.text.find("the only one"));
}

TEST_CASE("guarded headers in diamonds and cycles are spliced once") {
    const TempFolder folder;
    write_diamonds(folder, GENERATE("#ifndef {guard}\n#define {guard}\n{next}{next}#include \"0.h\"\n#endif",
                                    "#if !defined({guard})\n#define {guard}\n{next}#ifdef A\n{next}#endif\n#endif",
                                    "#pragma once\n{next}#include \"0.h\"\n{next}"));
    const KernelSource source = load(folder.path() / "0.h");
    CHECK(source.is_complete);
    CHECK(count(source, "int bottom;") == 1);
    CHECK(count(source, "#pragma once") == 0);
}

TEST_CASE("a header is spliced again wherever the compiler might read it again") {
    const TempFolder folder;
    folder.write("guarded.h", "#ifndef G\n#define G\nint body;\n#endif");
    folder.write("open.h", "#ifndef O\n#define O\n#endif\nint body;");
    folder.write("outer.h", "#ifndef OUTER\n#define OUTER\n#include \"guarded.h\"\n#endif");
    const char* text = GENERATE("#ifdef A\n#include \"guarded.h\"\n#endif\n#include \"guarded.h\"",
                                "#ifdef A\n#include \"guarded.h\"\n#else\n#include \"guarded.h\"\n#endif",
                                "#include \"guarded.h\"\n#undef G\n#include \"guarded.h\"",
                                "#define OUTER\n#include \"outer.h\"\n#include \"guarded.h\"",
                                "#include \"open.h\"\n#include \"open.h\"");
    CAPTURE(text);
    CHECK(count(load(folder.write("k.cl", text)), "int body;") == 2);
}

TEST_CASE("a missing header is an error only if the compiler reaches it") {
    const KernelSource source = read_kernel_text("#ifdef HOST\n#include <no_such.h>\n#endif\nint after;", "", {});
    CHECK(source.is_complete);
    CHECK_HOLDS(source.text, "#ifdef HOST\n#error \"the header no_such.h is not found in ");
    CHECK(place_of(source, "after") == "<source>:4");
}

TEST_CASE("__has_include is answered from the places that includes come from") {
    const TempFolder folder;
    folder.write("h.h", "");
    const fs::path file = folder.write("k.cl", "#if __has_include(<no.h>)\n#elif __has_include(\"h.h\")\n#endif");
    CHECK_HOLDS(load(file).text, "#if  0 \n#elif  1 \n");
}

TEST_CASE("what follows a header's name on its line goes with the include") {
    const TempFolder folder;
    folder.write("h.h", "int inner;");
    const KernelSource source = load(folder.write("k.cl", "#include \"h.h\" __has_include(<h.h>)\nint outer;"));
    CHECK(count(source, "int inner;") == 1);
    CHECK(count(source, "int outer;") == 1);
    CHECK(count(source, "#include") == 0);
}

TEST_CASE("a header that would change the text around it is left for the driver to refuse") {
    const TempFolder folder;
    folder.write("h.h", GENERATE("/* open", "/*/", "#if A", "#endif", "#else", "#if A\n#else\n#else\n#endif",
                                 "#include \"k.clx"));
    CHECK_FALSE(load(folder.write("k.cl", "#if B\n#include \"h.h\"\n#endif /* */")).is_complete);
}

TEST_CASE("includes that only a preprocessor can follow are left to the driver") {
    const TempFolder folder;
    write_diamonds(folder, "#ifdef A\n{next}#else\n{next}#endif");
    folder.write("self.h", "#ifndef AGAIN\n#include \"self.h\"\n#endif");
    folder.write("late.h", "#include \"late.h\"\n#pragma once");
    const std::string text =
        GENERATE("#include NAME", "#include \"self.h\"", "#include \"late.h\"", "#include \"0.h\"");

    const KernelSource source = load(folder.write("k.cl", text));
    CHECK_FALSE(source.is_complete);
    CHECK_HOLDS(source.text, text);
    CHECK(source.include_folders.at(0) == folder.path());
}

TEST_CASE("what is not source text is refused with the cause") {
    using namespace std::string_view_literals;
    const TempFolder folder;
    CHECK_HOLDS(error_of(folder.write("wide.cl", "\xFF\xFEk\0"sv)), "wide.cl is UTF-16");
    CHECK_HOLDS(error_of(folder.write("k.bin", "\177ELF\0\0\1"sv)), "binary");
    CHECK_HOLDS(error_of(folder.path()), "is a directory");
    CHECK_HOLDS(error_of(folder.path() / "absent.cl"), "cannot read");

    REQUIRE(mkfifo((folder.path() / "pipe").c_str(), 0600) == 0);
    CHECK_HOLDS(error_of(folder.path() / "pipe"), "not a regular file");

    const fs::path huge = folder.write("huge.cl", "");
    fs::resize_file(huge, max_source_bytes + 1);
    CHECK_HOLDS(error_of(huge), "16 MiB");
    write_diamonds(folder, "{next}{next}");
    CHECK_HOLDS(error_of(folder.path() / "0.h"), "16 MiB");

    const fs::path locked = folder.write("locked.cl", "");
    fs::permissions(locked, fs::perms::none);
    if (geteuid() != 0) CHECK_HOLDS(error_of(locked), "cannot read");
}

TEST_CASE("a file's name cannot break out of its line directive") {
    const std::string name = "a\"b\\c\n1?\?/é.cl";
    const std::string directive = line_directive(7, name);
    CHECK(directive == "#line 7 \"a\\\"b\\\\c\\0121\\?\\?/é.cl\"\n");
    CHECK(LineMap(directive).translate("<kernel>:3:1") == name + ":8:1");
}

TEST_CASE("physical lines in a log are mapped to files, and nothing else changes") {
    const LineMap map("a\n#line 1 \"k.cl\"\nb\n#line 1 \"h.h\"\nc\n/*\n#line 9 \"no\"\n*/\n#line 3 \"k.cl\"\nd\n");
    CHECK(map.translate("<kernel>:3:18: error: x\n<kernel>:8:1: note: y\n<kernel>:10:2: z") ==
          "k.cl:1:18: error: x\nh.h:4:1: note: y\nk.cl:3:2: z");
    CHECK(map.translate("In file included from input.cl:3:\n") == "In file included from k.cl:1:\n");
    const std::string untouched = "<kernel>:1:1: a\n\nerror: /my input.cl:3:1: b\n<kernel>: c\n<kernel>:";
    CHECK(map.translate(untouched) == untouched);
}

} // namespace
} // namespace ceria::detail::kernel_source_test
