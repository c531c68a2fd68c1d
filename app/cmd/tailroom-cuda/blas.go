//go:build cuda && linux

package main

/*
#cgo LDFLAGS: -ldl
#include <cuda.h>
#include <dlfcn.h>
#include <stdlib.h>

// The part of cublas_api.h that is used. It is the same in CUDA 12 and 13.
enum { OP_N = 0, OP_T = 1, R_16F = 2, R_16BF = 14, COMPUTE_32F = 68, GEMM_DEFAULT = -1 };

typedef struct {
	void *library, *handle;
	int version;
	int (*gemm)(void* handle, int transa, int transb, int m, int n, int k, const void* alpha,
		const void* a, int a_type, int lda, const void* b, int b_type, int ldb, const void* beta,
		void* c, int c_type, int ldc, int compute_type, int algorithm);
} blas;

// Returns a cuBLAS status, or -1 if a function is missing.
static int blas_start(blas* b, CUstream stream, CUdeviceptr workspace, size_t workspace_bytes) {
	int (*create)(void**) = dlsym(b->library, "cublasCreate_v2");
	int (*get_version)(void*, int*) = dlsym(b->library, "cublasGetVersion_v2");
	int (*set_stream)(void*, CUstream) = dlsym(b->library, "cublasSetStream_v2");
	int (*set_workspace)(void*, void*, size_t) = dlsym(b->library, "cublasSetWorkspace_v2");
	b->gemm = dlsym(b->library, "cublasGemmEx");
	if (!create || !get_version || !set_stream || !set_workspace || !b->gemm) return -1;

	int status = create(&b->handle);
	if (!status) status = get_version(b->handle, &b->version);
	if (!status) status = set_stream(b->handle, stream);
	// This comes last, because setting the stream resets it.
	if (!status) status = set_workspace(b->handle, (void*)workspace, workspace_bytes);
	return status;
}

// cuBLAS is column-major, so it sees each matrix transposed: out' = weights × in'.
static int blas_multiply(const blas* b, CUdeviceptr out, CUdeviceptr in, CUdeviceptr weights,
		int rows, int outputs, int inputs, int type) {
	const float one = 1, zero = 0;
	return b->gemm(b->handle, OP_T, OP_N, outputs, rows, inputs, &one, (void*)weights, type, inputs,
		(void*)in, type, inputs, &zero, (void*)out, type, outputs, COMPUTE_32F, GEMM_DEFAULT);
}
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"gorgonia.org/cu"

	"tailroom/engine/cuda/worker"
)

// workspaceBytes is what NVIDIA recommends from Hopper on. With a workspace of
// its own, cuBLAS allocates nothing in a step or inside a graph.
const workspaceBytes = 32 << 20

// blas is cuBLAS, loaded at run time and bound to one stream.
type blas struct {
	c       *C.blas
	path    string
	version int
}

func openBLAS(stream C.CUstream) (*blas, error) {
	workspace, err := cu.MemAlloc(workspaceBytes)
	if err != nil {
		return nil, explain("allocating cuBLAS's workspace", err)
	}
	problem := errors.New("cuBLAS 12 or 13 was not found")
	for _, path := range worker.BLASCandidates(cu.Version()) {
		b := &blas{c: new(C.blas), path: path}
		if b.c.library, err = openLibrary(path); err != nil {
			if filepath.IsAbs(path) || path == os.Getenv(worker.BLASVariable) {
				problem = fmt.Errorf("cuBLAS did not load: %w", err)
			}
			continue
		}
		if err := blasError(C.blas_start(b.c, stream, C.CUdeviceptr(workspace), workspaceBytes)); err != nil {
			problem = fmt.Errorf("%s did not start: %w", path, err)
			continue
		}
		b.version = int(b.c.version)
		return b, nil
	}
	return nil, fmt.Errorf("%w; install a CUDA toolkit, activate an environment that has PyTorch, or set %s to the path of libcublas.so",
		problem, worker.BLASVariable)
}

func openLibrary(path string) (unsafe.Pointer, error) {
	// Not every build of cuBLAS looks beside itself for the library it rests on.
	if folder, name := filepath.Split(path); folder != "" {
		dlopen(folder + strings.Replace(name, "libcublas.", "libcublasLt.", 1))
	}
	if library := dlopen(path); library != nil {
		return library, nil
	}
	return nil, errors.New(C.GoString(C.dlerror()))
}

func dlopen(path string) unsafe.Pointer {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	return C.dlopen(name, C.RTLD_LAZY|C.RTLD_LOCAL)
}

func (b *blas) multiply(p *worker.Product) error {
	valueType := C.int(C.R_16BF)
	if p.FP16 {
		valueType = C.R_16F
	}
	return blasError(C.blas_multiply(b.c, C.CUdeviceptr(p.Out), C.CUdeviceptr(p.In), C.CUdeviceptr(p.Weights),
		C.int(p.Rows), C.int(p.Outputs), C.int(p.Inputs), valueType))
}

func blasError(status C.int) error {
	switch status {
	case 0:
		return nil
	case -1:
		return errors.New("it lacks cuBLAS's functions")
	case 3:
		return cu.OutOfMemory
	case 8, 15:
		return fmt.Errorf("this cuBLAS does not support the card (status %d); use a newer one", status)
	}
	return fmt.Errorf("cuBLAS failed with status %d", status)
}
