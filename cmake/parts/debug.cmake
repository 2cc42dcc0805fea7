# The collector keeps debug events in SQLite.
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
target_link_libraries(collector PUBLIC PkgConfig::SQLITE)
