//! Chooses the instruction set at run time.
//!
//! An [`Isa`] can only be made for instructions that this processor has, so holding one is the
//! proof that a vector kernel needs.

use std::sync::LazyLock;

/// The instruction sets that kernels are written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Portable,
    /// AVX2, BMI1, BMI2, LZCNT and POPCNT.
    #[cfg(target_arch = "x86_64")]
    Avx2,
    /// Those, and AVX-512 F, BW, DQ, VL, VBMI and VBMI2.
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

/// An instruction set that this processor supports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(Level);

impl Isa {
    /// Plain Rust, which runs anywhere.
    pub const PORTABLE: Isa = Isa(Level::Portable);

    /// The widest supported set, or no wider than the variable `NILAS_ISA` names.
    pub fn best() -> Isa {
        static BEST: LazyLock<Isa> = LazyLock::new(|| Isa::up_to(&std::env::var("NILAS_ISA").unwrap_or_default()));
        *BEST
    }

    /// The supported set of this name, and for any other name the widest.
    pub fn up_to(name: &str) -> Isa {
        let supported = Isa::supported();
        let named = supported.iter().find(|isa| isa.name().eq_ignore_ascii_case(name));
        named.or(supported.last()).copied().unwrap_or(Isa::PORTABLE)
    }

    /// What `NILAS_ISA` calls it.
    pub fn name(self) -> &'static str {
        match self.0 {
            Level::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => "avx2",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => "avx512",
        }
    }

    /// Every supported set, the narrowest first.
    pub fn supported() -> Vec<Isa> {
        #[allow(unused_mut, reason = "only x86-64 has more")]
        let mut found = vec![Isa::PORTABLE];
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt") {
                found.push(Isa(Level::Avx2));
                let basics = has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
                if basics && has!("avx512vbmi") && has!("avx512vbmi2") {
                    found.push(Isa(Level::Avx512));
                }
            }
        }
        found
    }

    /// Runs `work`, letting the compiler vectorise it for this instruction set.
    ///
    /// Only inlined code gains, so mark the closure, and what it calls, `#[inline(always)]`.
    #[inline(always)]
    pub fn vectorised<R>(self, work: impl FnOnce() -> R) -> R {
        match self.0 {
            Level::Portable => work(),
            // SAFETY: `supported` saw every feature that the function enables.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { with_avx2(work) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { with_avx512(work) },
        }
    }

    pub(crate) fn level(self) -> Level {
        self.0
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,avx512vbmi2")]
fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// Starts to bring `target` into the cache.
#[inline(always)]
pub(crate) fn prefetch<T>(target: &T) {
    // SAFETY: every x86-64 processor has SSE, and a prefetch neither reads nor writes.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(target).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = target;
}
