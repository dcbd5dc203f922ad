# find_package(devsan) gives:
#   devsan_instrument(TARGET...)   builds the targets so that devsan checks their kernels
#   devsan::gtest                  the assertions of <devsan/gtest.h>, with GoogleTest and GoogleMock
#   devsan::trace                  the reader of <devsan/trace.h>
#   devsan::run, DEVSAN_RUN        sanitizer-run, as a target and as a path

get_filename_component(DEVSAN_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(DEVSAN_RUN "${DEVSAN_PREFIX}/bin/sanitizer-run")
if(TARGET devsan::runtime)
  return()
endif()

add_executable(devsan::run IMPORTED)
set_target_properties(devsan::run PROPERTIES IMPORTED_LOCATION "${DEVSAN_RUN}")

add_executable(devsan::cc IMPORTED)
set_target_properties(devsan::cc PROPERTIES IMPORTED_LOCATION "${DEVSAN_PREFIX}/bin/sanitizer-cc")

add_library(devsan::runtime SHARED IMPORTED)
set_target_properties(devsan::runtime PROPERTIES
  IMPORTED_LOCATION "${DEVSAN_PREFIX}/lib/libdevsan.so"
  INTERFACE_INCLUDE_DIRECTORIES "${DEVSAN_PREFIX}/include")

add_library(devsan::trace STATIC IMPORTED)
set_target_properties(devsan::trace PROPERTIES
  IMPORTED_LOCATION "${DEVSAN_PREFIX}/lib/libdevsan-trace.a"
  INTERFACE_COMPILE_FEATURES cxx_std_17
  INTERFACE_LINK_LIBRARIES pthread
  INTERFACE_INCLUDE_DIRECTORIES "${DEVSAN_PREFIX}/include")

# The project supplies GoogleTest, before or after this: by find_package(GTest) or FetchContent.
add_library(devsan::gtest INTERFACE IMPORTED)
set_target_properties(devsan::gtest PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES "${DEVSAN_PREFIX}/include"
  INTERFACE_LINK_LIBRARIES "GTest::gmock;GTest::gtest;${CMAKE_DL_LIBS}")

function(devsan_instrument)
  get_target_property(sanitizer_cc devsan::cc IMPORTED_LOCATION)
  foreach(target IN LISTS ARGN)
    if(NOT TARGET "${target}")
      message(FATAL_ERROR "devsan_instrument: '${target}' is not a target; create it first")
    endif()

    # A launcher that is already there, such as ccache, runs after ours.
    get_property(launcher TARGET "${target}" PROPERTY CUDA_COMPILER_LAUNCHER)
    list(REMOVE_ITEM launcher "${sanitizer_cc}")
    set_property(TARGET "${target}" PROPERTY CUDA_COMPILER_LAUNCHER "${sanitizer_cc}" ${launcher})
    target_compile_options("${target}" PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-fsanitize-device=memory>")

    # First, so that it wins over a CUDA runtime that a dependency brings. As properties, because
    # target_link_libraries refuses to mix its two signatures.
    set_property(TARGET "${target}" PROPERTY CUDA_RUNTIME_LIBRARY None)
    foreach(property LINK_LIBRARIES INTERFACE_LINK_LIBRARIES)
      get_property(libraries TARGET "${target}" PROPERTY ${property})
      set_property(TARGET "${target}" PROPERTY ${property} devsan::runtime ${libraries})
    endforeach()
  endforeach()
endfunction()
