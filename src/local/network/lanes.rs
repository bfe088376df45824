//! One vector register of `f32`, for each instruction set.

/// # Safety
/// Each method needs a CPU with the implementation's instructions, and pointers to `WIDTH` lanes.
pub trait Lanes: Copy {
    const WIDTH: usize;
    /// How many inputs are multiplied at once.
    const INPUTS: usize;
    /// How many sums stay in registers beside four rows of weights. One that spills halves the speed.
    const SUMS: usize;

    unsafe fn splat(value: f32) -> Self;
    unsafe fn load(from: *const f32) -> Self;
    unsafe fn store(self, to: *mut f32);
    /// The first of each pair of BF16 numbers. A BF16 is the upper half of an `f32`.
    unsafe fn load_even(pairs: *const u8) -> Self;
    /// The second of each pair.
    unsafe fn load_odd(pairs: *const u8) -> Self;
    /// `self + a * b`
    unsafe fn add_product(self, a: Self, b: Self) -> Self;
    unsafe fn sum(self) -> f32;
}

const UPPER_HALF: u32 = 0xffff_0000;

/// An unaligned load. The library's own have checks that triple the time of a debug build.
///
/// # Safety
/// `from` points to the bytes of a `T`.
#[inline(always)]
unsafe fn read<T: Copy>(from: *const impl Sized) -> T {
    #[repr(C, packed)]
    struct Unaligned<T>(T);
    // SAFETY: passed on to the caller.
    unsafe { (*from.cast::<Unaligned<T>>()).0 }
}

/// For any CPU. The compiler turns it into NEON or SSE2.
pub type Portable = [f32; 4];

#[allow(
    unsafe_op_in_unsafe_fn,
    reason = "the trait's contract covers every line"
)]
impl Lanes for Portable {
    const WIDTH: usize = 4;
    const INPUTS: usize = if cfg!(target_arch = "aarch64") { 5 } else { 2 };
    const SUMS: usize = 4 * Self::INPUTS;

    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        [value; 4]
    }
    #[inline(always)]
    unsafe fn load(from: *const f32) -> Self {
        read(from)
    }
    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        to.cast::<Self>().write(self);
    }
    #[inline(always)]
    unsafe fn load_even(pairs: *const u8) -> Self {
        let pairs: [u32; 4] = read(pairs);
        pairs.map(|pair| f32::from_bits(u32::from_le(pair) << 16))
    }
    #[inline(always)]
    unsafe fn load_odd(pairs: *const u8) -> Self {
        let pairs: [u32; 4] = read(pairs);
        pairs.map(|pair| f32::from_bits(u32::from_le(pair) & UPPER_HALF))
    }
    #[inline(always)]
    unsafe fn add_product(self, a: Self, b: Self) -> Self {
        // Without an instruction for it, `mul_add` is a slow library call.
        std::array::from_fn(|i| match cfg!(target_arch = "aarch64") {
            true => a[i].mul_add(b[i], self[i]),
            false => self[i] + a[i] * b[i],
        })
    }
    #[inline(always)]
    unsafe fn sum(self) -> f32 {
        (self[0] + self[2]) + (self[1] + self[3])
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(
    unsafe_op_in_unsafe_fn,
    reason = "the trait's contract covers every line"
)]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Lanes, UPPER_HALF, read};

    impl Lanes for __m512 {
        const WIDTH: usize = 16;
        const INPUTS: usize = 6;
        const SUMS: usize = 24;

        #[inline(always)]
        unsafe fn splat(value: f32) -> Self {
            _mm512_set1_ps(value)
        }
        #[inline(always)]
        unsafe fn load(from: *const f32) -> Self {
            read(from)
        }
        #[inline(always)]
        unsafe fn store(self, to: *mut f32) {
            _mm512_storeu_ps(to, self);
        }
        #[inline(always)]
        unsafe fn load_even(pairs: *const u8) -> Self {
            _mm512_castsi512_ps(_mm512_slli_epi32::<16>(read(pairs)))
        }
        #[inline(always)]
        unsafe fn load_odd(pairs: *const u8) -> Self {
            let mask = _mm512_set1_epi32(UPPER_HALF as i32);
            _mm512_castsi512_ps(_mm512_and_si512(read(pairs), mask))
        }
        #[inline(always)]
        unsafe fn add_product(self, a: Self, b: Self) -> Self {
            _mm512_fmadd_ps(a, b, self)
        }
        #[inline(always)]
        unsafe fn sum(self) -> f32 {
            _mm512_reduce_add_ps(self)
        }
    }

    impl Lanes for __m256 {
        const WIDTH: usize = 8;
        const INPUTS: usize = 6;
        const SUMS: usize = 8;

        #[inline(always)]
        unsafe fn splat(value: f32) -> Self {
            _mm256_set1_ps(value)
        }
        #[inline(always)]
        unsafe fn load(from: *const f32) -> Self {
            read(from)
        }
        #[inline(always)]
        unsafe fn store(self, to: *mut f32) {
            _mm256_storeu_ps(to, self);
        }
        #[inline(always)]
        unsafe fn load_even(pairs: *const u8) -> Self {
            _mm256_castsi256_ps(_mm256_slli_epi32::<16>(read(pairs)))
        }
        #[inline(always)]
        unsafe fn load_odd(pairs: *const u8) -> Self {
            let mask = _mm256_set1_epi32(UPPER_HALF as i32);
            _mm256_castsi256_ps(_mm256_and_si256(read(pairs), mask))
        }
        #[inline(always)]
        unsafe fn add_product(self, a: Self, b: Self) -> Self {
            _mm256_fmadd_ps(a, b, self)
        }
        #[inline(always)]
        unsafe fn sum(self) -> f32 {
            let four = _mm_add_ps(
                _mm256_castps256_ps128(self),
                _mm256_extractf128_ps::<1>(self),
            );
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        }
    }
}
