// HIP's runtime, on the stand-in. The compiler holds each signature to that of AMD's own header.
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>

static void *(*find)(const char *name);

void set_finder(void *(*finder)(const char *name)) { find = finder; }

#define AS(name, ...) { return ((int (*)())find(#name))(__VA_ARGS__); }

const char *hipGetErrorName(hipError_t error) {
  return error == hipErrorOutOfMemory ? "hipErrorOutOfMemory" : "hipErrorInvalidValue";
}
hipError_t hipGetDeviceCount(int *count) { return *count = 1, hipSuccess; }
hipError_t hipDeviceGetName(char *name, int size, hipDevice_t n) AS(cuDeviceGetName, name, size, n)
hipError_t hipDeviceSynchronize(void) AS(cuStreamSynchronize, NULL)
hipError_t hipMalloc(void **address, size_t size) AS(cuMemAlloc, address, size)
hipError_t hipFree(void *address) { hipDeviceSynchronize(); AS(cuMemFree, address) }
hipError_t hipMemcpyHtoD(void *to, void *from, size_t size) AS(cuMemcpyHtoD, to, from, size)
hipError_t hipMemcpyDtoH(void *to, void *from, size_t size) AS(cuMemcpyDtoH, to, from, size)
hipError_t hipMemcpyDtoD(void *to, void *from, size_t size) AS(cuMemcpyDtoD, to, from, size)
hipError_t hipModuleLoadData(hipModule_t *module, const void *image) AS(load, module, image)
hipError_t hipModuleUnload(hipModule_t module) AS(cuModuleUnload, module)
hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name)
    AS(get_function, function, module, name)

hipError_t hipFuncGetAttribute(int *value, hipFunction_attribute which, hipFunction_t function) {
  if (which != HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) return hipErrorInvalidValue;
  AS(cuFuncGetAttribute, value, 0, function)
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned gx, unsigned gy, unsigned gz,
                                 unsigned bx, unsigned by, unsigned bz, unsigned shared_bytes,
                                 hipStream_t stream, void **pointers, void **extra) {
  if (shared_bytes || stream || pointers || extra[0] != HIP_LAUNCH_PARAM_BUFFER_POINTER ||
      extra[2] != HIP_LAUNCH_PARAM_BUFFER_SIZE || extra[4] != HIP_LAUNCH_PARAM_END) {
    return hipErrorInvalidValue;
  }
  AS(launch, function, gx, gy, gz, bx, by, bz, extra[1], *(size_t *)extra[3])
}
