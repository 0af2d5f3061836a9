//! AES in its block modes, and GCM's hash. The crates behind them pick their instructions at run time, and take a time
//! that does not depend on the key.

use aes::cipher::consts::U16;
use aes::cipher::{Array, BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use aes::{Aes128Dec, Aes128Enc, Aes192Dec, Aes192Enc, Aes256Dec, Aes256Enc};
use ghash::GHash;
use ghash::universal_hash::UniversalHash;

/// The unit of AES and of GHASH.
pub type Block = [u8; 16];

/// Enough blocks to keep the CPU's AES units busy, and few enough for the stack.
const BATCH: usize = 64;

/// An AES key of 128, 192 or 256 bits.
#[derive(Clone, Copy)]
pub enum Key<'k> {
    /// Ten rounds.
    Short(&'k [u8; 16]),
    /// Twelve rounds.
    Medium(&'k [u8; 24]),
    /// Fourteen rounds.
    Long(&'k [u8; 32]),
}

/// Encrypts or decrypts blocks in place, each by itself.
type Transform<'a> = &'a dyn Fn(&mut [Block]);

fn encrypting<C: BlockCipherEncrypt<BlockSize = U16>>(cipher: C, mode: &mut dyn FnMut(Transform<'_>)) {
    mode(&|blocks| cipher.encrypt_blocks(Array::cast_slice_from_core_mut(blocks)));
}

fn decrypting<C: BlockCipherDecrypt<BlockSize = U16>>(cipher: C, mode: &mut dyn FnMut(Transform<'_>)) {
    mode(&|blocks| cipher.decrypt_blocks(Array::cast_slice_from_core_mut(blocks)));
}

fn xor(bytes: &mut [u8], mask: &[u8]) {
    bytes.iter_mut().zip(mask).for_each(|(byte, mask)| *byte ^= mask);
}

impl<'k> Key<'k> {
    /// The key in `bytes`, if there are as many as AES takes.
    pub fn new(bytes: &'k [u8]) -> Option<Self> {
        let short = bytes.try_into().map(Self::Short);
        short.or_else(|_| bytes.try_into().map(Self::Medium)).or_else(|_| bytes.try_into().map(Self::Long)).ok()
    }

    fn with_encryption(self, mut mode: impl FnMut(Transform<'_>)) {
        match self {
            Self::Short(key) => encrypting(Aes128Enc::new(key.into()), &mut mode),
            Self::Medium(key) => encrypting(Aes192Enc::new(key.into()), &mut mode),
            Self::Long(key) => encrypting(Aes256Enc::new(key.into()), &mut mode),
        }
    }

    fn with_decryption(self, mut mode: impl FnMut(Transform<'_>)) {
        match self {
            Self::Short(key) => decrypting(Aes128Dec::new(key.into()), &mut mode),
            Self::Medium(key) => decrypting(Aes192Dec::new(key.into()), &mut mode),
            Self::Long(key) => decrypting(Aes256Dec::new(key.into()), &mut mode),
        }
    }

    /// Encrypts each block by itself.
    pub fn encrypt(self, blocks: &mut [Block]) {
        self.with_encryption(|encrypt| encrypt(blocks));
    }

    /// Decrypts each block by itself.
    pub fn decrypt(self, blocks: &mut [Block]) {
        self.with_decryption(|decrypt| decrypt(blocks));
    }

    /// Encrypts in CBC mode. `chain` is the ciphertext's last block so far.
    pub fn encrypt_chained(self, chain: &mut Block, blocks: &mut [Block]) {
        self.with_encryption(|encrypt| {
            for block in blocks.iter_mut() {
                xor(chain, block);
                encrypt(std::slice::from_mut(chain));
                *block = *chain;
            }
        });
    }

    /// Decrypts in CBC mode. `chain` is the ciphertext's last block so far.
    pub fn decrypt_chained(self, chain: &mut Block, blocks: &mut [Block]) {
        self.with_decryption(|decrypt| {
            let mut before = [Block::default(); BATCH + 1];
            for batch in blocks.chunks_mut(BATCH) {
                before[0] = *chain;
                before[1..=batch.len()].copy_from_slice(batch);
                *chain = before[batch.len()];
                decrypt(batch);
                xor(batch.as_flattened_mut(), before.as_flattened());
            }
        });
    }
}

/// The state of counter mode.
pub struct KeyStream<'a> {
    /// What is encrypted next, a big-endian number.
    pub counter: &'a mut Block,
    /// The stream's newest block.
    pub block: &'a mut Block,
    /// How many of its bytes have been used, at most all.
    pub used: usize,
}

impl KeyStream<'_> {
    /// Encrypts or decrypts `bytes`.
    pub fn apply(&mut self, key: Key<'_>, bytes: &mut [u8]) {
        let left = &self.block[self.used..];
        let (first, rest) = bytes.split_at_mut(left.len().min(bytes.len()));
        xor(first, left);
        self.used += first.len();
        if rest.is_empty() {
            return;
        }
        key.with_encryption(|encrypt| {
            let (mut stream, mut counter) = ([Block::default(); BATCH], u128::from_be_bytes(*self.counter));
            for batch in rest.chunks_mut(BATCH * size_of::<Block>()) {
                let stream = &mut stream[..batch.len().div_ceil(size_of::<Block>())];
                for block in stream.iter_mut() {
                    *block = counter.to_be_bytes();
                    counter = counter.wrapping_add(1);
                }
                encrypt(stream);
                xor(batch, stream.as_flattened());
                let last = stream.len() - 1;
                (*self.block, self.used) = (stream[last], batch.len() - last * size_of::<Block>());
            }
            *self.counter = counter.to_be_bytes();
        });
    }
}

/// Goes on from the GHASH `state` over more blocks. The numbers are big-endian blocks.
pub fn ghash(key: u128, state: u128, blocks: &[Block]) -> u128 {
    let Some((&first, rest)) = blocks.split_first() else { return state };
    let mut hash = GHash::new(&key.to_be_bytes().into());
    // The hash starts from zero, and adds each block to its state.
    hash.update(&[(state ^ u128::from_be_bytes(first)).to_be_bytes().into()]);
    hash.update(Array::cast_slice_from_core(rest));
    u128::from_be_bytes(hash.finalize().into())
}
