# A user's project, which finds the installed library.
cmake_minimum_required(VERSION 3.20)
project(user C CXX)
find_package(restride 0.2 REQUIRED)
find_package(dlpack REQUIRED)
add_compile_options(-Wall -Wextra -Werror)

add_executable(from_c program.c)
target_link_libraries(from_c restride::static dlpack::dlpack)
add_executable(from_cpp program.cpp)
target_link_libraries(from_cpp restride::restride dlpack::dlpack)
