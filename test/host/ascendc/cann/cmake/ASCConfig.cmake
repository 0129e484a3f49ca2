# A mock of CANN's CMake package. Its functions check their arguments and print what they were given.
list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})
set(ASCEND_AUTOGEN_PATH ${CMAKE_BINARY_DIR}/autogen)

function(npu_op_package name)
  cmake_parse_arguments(ARG "" "TYPE" "CONFIG" ${ARGN})
  add_custom_target(${name})
  message(STATUS "package ${name} of type ${ARG_TYPE} for ${ASCEND_COMPUTE_UNIT}")
endfunction()

function(npu_op_code_gen)
  cmake_parse_arguments(ARG "" "SRC;PACKAGE;OUT_DIR" "" ${ARGN})
  file(READ ${ARG_SRC} definition)
  file(WRITE ${ARG_OUT_DIR}/aclnn_op.cpp "")
  file(WRITE ${ARG_OUT_DIR}/op_proto.cc "")
endfunction()

function(npu_op_library name kind)
  add_library(${name} ${ARGN})
endfunction()

function(npu_op_kernel_sources name)
  cmake_parse_arguments(ARG "" "OP_TYPE;KERNEL_DIR;KERNEL_FILE" "" ${ARGN})
  file(READ ${ARG_KERNEL_DIR}/${ARG_KERNEL_FILE} kernel)
  message(STATUS "kernel ${ARG_OP_TYPE} in ${ARG_KERNEL_FILE}")
endfunction()

function(npu_op_kernel_library name)
  cmake_parse_arguments(ARG "" "SRC_BASE;TILING_LIBRARY" "" ${ARGN})
  add_custom_target(${name})
  add_dependencies(${name} ${ARG_TILING_LIBRARY})
endfunction()

function(npu_op_package_add package keyword)
  add_dependencies(${package} ${ARGN})
endfunction()
