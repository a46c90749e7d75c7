//go:build !purego

#include "textflag.h"

// MATCH sets a bit of the register for each of the 32 bytes at the offset that is a wanted one.
#define MATCH(offset, register) \
	VMOVDQU   offset(SI), Y4 \
	VPCMPEQB  Y0, Y4, Y5     \
	VPCMPEQB  Y1, Y4, Y6     \
	VPCMPEQB  Y2, Y4, Y7     \
	VPCMPEQB  Y3, Y4, Y4     \
	VPOR      Y5, Y6, Y5     \
	VPOR      Y7, Y4, Y4     \
	VPOR      Y5, Y4, Y4     \
	VPMOVMSKB Y4, register

// STORE writes the position of the lowest bit of AX, or rubbish if there is none, and clears that bit.
#define STORE(offset) \
	TZCNTQ AX, BX         \
	BLSRQ  AX, AX         \
	ADDL   DX, BX         \
	MOVL   BX, offset(R9)

// func findMarksAVX2(text *byte, chunks int, base int32, wanted uint32, marks *int32) int
TEXT ·findMarksAVX2(SB), NOSPLIT, $0-40
	MOVQ         text+0(FP), SI
	MOVQ         chunks+8(FP), CX
	MOVL         base+16(FP), DX
	MOVL         wanted+20(FP), AX
	MOVQ         marks+24(FP), DI
	VMOVD        AX, X4
	VPBROADCASTB X4, Y0
	VPSRLD       $8, X4, X4
	VPBROADCASTB X4, Y1
	VPSRLD       $8, X4, X4
	VPBROADCASTB X4, Y2
	VPSRLD       $8, X4, X4
	VPBROADCASTB X4, Y3
	XORQ         R8, R8

chunk:
	MATCH(0, AX)
	MATCH(32, BX)
	SHLQ    $32, BX
	ORQ     BX, AX
	LEAQ    (DI)(R8*4), R9
	POPCNTQ AX, BX
	ADDQ    BX, R8

	// Storing ten at a time, needed or not, keeps the branch predictable.
store:
	STORE(0)
	STORE(4)
	STORE(8)
	STORE(12)
	STORE(16)
	STORE(20)
	STORE(24)
	STORE(28)
	STORE(32)
	STORE(36)
	ADDQ  $40, R9
	TESTQ AX, AX
	JNZ   store

	ADDQ $64, SI
	ADDL $64, DX
	DECQ CX
	JNZ  chunk

	VZEROUPPER
	MOVQ R8, ret+32(FP)
	RET
