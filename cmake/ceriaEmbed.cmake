# ceria_embed_kernels(<target> <file>... [INCLUDE_DIRECTORIES <folder>...] [PTX <architecture>... [OPTIONS <text>...]])
#
# Puts kernel files, with all that they include, in an executable or a library of the current directory. With
# PTX, the CUDA files are also built now, for each architecture and each text of options.
function(ceria_embed_kernels target)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" "INCLUDE_DIRECTORIES;PTX;OPTIONS")
  if(NOT TARGET ${target} OR NOT DEFINED given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "ceria_embed_kernels takes a target, and then its kernel files.")
  endif()
  if("PTX" IN_LIST given_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "ceria_embed_kernels takes an architecture after PTX, such as 80.")
  endif()
  get_target_property(home ${target} BINARY_DIR)
  if(NOT home STREQUAL CMAKE_CURRENT_BINARY_DIR)
    message(FATAL_ERROR "Call ceria_embed_kernels in the directory that makes ${target}: only there are its rules run.")
  endif()

  set(arguments "")
  set(files "")
  foreach(folder IN LISTS given_INCLUDE_DIRECTORIES)
    cmake_path(ABSOLUTE_PATH folder)
    list(APPEND arguments -I "${folder}")
  endforeach()
  foreach(architecture IN LISTS given_PTX)
    list(APPEND arguments "--ptx=${architecture}")
  endforeach()
  foreach(options IN LISTS given_OPTIONS)
    list(APPEND arguments "--options=${options}")
  endforeach()
  foreach(file IN LISTS given_UNPARSED_ARGUMENTS)
    cmake_path(ABSOLUTE_PATH file)
    list(APPEND files "${file}")
    # The program holds this path, and should not depend on where the project was checked out.
    file(RELATIVE_PATH file "${CMAKE_SOURCE_DIR}" "${file}")
    list(APPEND arguments "./${file}")
  endforeach()

  string(SHA1 id "${target};${arguments}")
  string(SUBSTRING ${id} 0 12 id)
  set(symbol ceria_kernels_${id})
  set(source "${CMAKE_CURRENT_BINARY_DIR}/${symbol}.cc")
  add_custom_command(
    OUTPUT "${source}"
    COMMAND ceria::embed -o "${source}" -d "${source}.d" --symbol ${symbol} ${arguments}
    DEPENDS ceria::embed ${files}
    DEPFILE "${source}.d"
    WORKING_DIRECTORY "${CMAKE_SOURCE_DIR}"
    COMMENT "Embedding the kernels of ${target}"
    VERBATIM)
  target_sources(${target} PRIVATE "${source}")

  # No code names the kernels, so a linker would leave them in the archive.
  get_target_property(type ${target} TYPE)
  if(type MATCHES "^(STATIC|OBJECT)_LIBRARY$")
    target_link_options(${target} INTERFACE "LINKER:--undefined=${symbol}")
  endif()
endfunction()
