// Read before each CUDA file: what nvcc declares for host code, and clang only for device code.
// They are templates, so that a project's own functions of these names are preferred. All other
// names are reserved ones, which no -D can mean.
#pragma once

template <typename __A, typename __B,
          typename = char[__is_arithmetic(__A) && __is_arithmetic(__B) ? 1 : -1]>
using __ulpine_common = decltype(__A() + __B());

template <typename __A, typename __B>
__host__ __ulpine_common<__A, __B> min(__A, __B);
template <typename __A, typename __B>
__host__ __ulpine_common<__A, __B> max(__A, __B);
template <typename __A>
__host__ __ulpine_common<__A, float> rsqrt(__A);
template <typename __A>
__host__ __ulpine_common<__A, float> rsqrtf(__A);

// nvcc's traits of extended lambdas. To clang they are ordinary ones.
#ifdef __CUDACC_EXTENDED_LAMBDA__
#define __nv_is_extended_device_lambda_closure_type(...) false
#define __nv_is_extended_host_device_lambda_closure_type(...) false
#define __nv_is_extended_device_lambda_with_preserved_return_type(...) false
#endif

#ifdef __NVCC__
#define __CUDA_API_VER_MAJOR__ __CUDACC_VER_MAJOR__
#define __CUDA_API_VER_MINOR__ __CUDACC_VER_MINOR__

// CCCL then declares this for host and device, and clang has one for the device already.
#ifdef NDEBUG
#define __assert_fail __ulpine_assert_fail
#endif
#endif
