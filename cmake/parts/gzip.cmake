# Traces may come compressed with gzip.
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
target_link_libraries(merge PUBLIC PkgConfig::ZLIB)
