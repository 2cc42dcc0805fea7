# .xplane.riegeli files are compressed with Brotli and checked with HighwayHash.
pkg_check_modules(BROTLI REQUIRED IMPORTED_TARGET libbrotlidec)
find_library(HIGHWAYHASH highwayhash REQUIRED)
target_link_libraries(merge PUBLIC PkgConfig::BROTLI ${HIGHWAYHASH})
