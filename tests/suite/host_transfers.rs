//! Large uploads and readbacks. A software adapter maps its buffers, and as hardware it copies them in chunks.

use lanemap::build::*;
use lanemap::{Device, Kernel, Launch, Result};

use crate::devices;

/// More than two chunks, and not a whole number of words.
const BYTE_COUNT: usize = (9 << 20) + 3;

fn generate_bytes(seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; BYTE_COUNT];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

#[test]
fn unaligned_views_are_written_and_read() -> Result<()> {
    let (old_bytes, new_bytes) = (generate_bytes(1), generate_bytes(2));
    for device in devices() {
        let buffer = device.buffer(&old_bytes)?;
        assert!(buffer.read()? == old_bytes, "{device:?}");
        buffer.slice(0, 5..BYTE_COUNT - 2)?.write(&new_bytes[5..BYTE_COUNT - 2])?;
        let expected = [&old_bytes[..5], &new_bytes[5..BYTE_COUNT - 2], &old_bytes[BYTE_COUNT - 2..]].concat();
        assert!(buffer.read()? == expected, "{device:?}");
        assert!(pollster::block_on(buffer.read_async())? == expected, "{device:?}");
        assert_eq!(buffer.step_by(0, 4 << 20)?.read()?, [0, 4 << 20, 8 << 20].map(|index| expected[index]));

        // The size of these elements does not divide that of a chunk.
        let mut triples = vec![[0u8; 3]; BYTE_COUNT / 3 - 1];
        buffer.slice(0, 3..)?.cast::<[u8; 3]>()?.read_into(&mut triples)?;
        assert!(triples.as_flattened() == &expected[3..], "{device:?}");
    }
    Ok(())
}

#[test]
fn transfers_keep_their_order_with_launches() -> Result<()> {
    const LENGTH: usize = 1 << 18;
    let accumulate = Kernel::new("accumulate", |input: Mem<u32>, sums: Mem<u32>, index: Val<usize>| {
        sums.set(index, sums.get(index) * 2 + input.get(index))
    })?;
    for device in devices() {
        let (input, sums) = (device.buffer(&vec![0u32; LENGTH])?, device.zeros::<u32>(&[LENGTH])?);
        let mut expected = 0;
        // There are more writes than staging buffers.
        for value in 1..=24 {
            input.write(&vec![value; LENGTH])?;
            device.launch(&accumulate, Launch::new([1; 3], [1; 3]), (&input, &sums, LENGTH - 1))?;
            expected = expected * 2 + value;
            if value % 20 < 2 {
                assert_eq!(sums.slice(0, LENGTH - 2..)?.read()?, [0, expected], "{device:?}");
            }
        }
        device.release_cached_memory()?;
        assert_eq!(sums.slice(0, LENGTH - 2..)?.read()?, [0, expected], "{device:?}");
    }
    Ok(())
}

#[test]
fn a_read_sees_one_of_another_threads_writes_whole() -> Result<()> {
    let contents = [generate_bytes(1), generate_bytes(2)].map(|bytes| bytes[3..].to_vec());
    for device in devices() {
        let buffer = device.buffer(&contents[0])?;
        std::thread::scope(|scope| {
            scope.spawn(|| (0..8).for_each(|index| buffer.write(&contents[index % 2]).unwrap()));
            (0..8).for_each(|_| assert!(contents.contains(&buffer.read().unwrap()), "{device:?}"));
        });
    }
    Ok(())
}

#[test]
fn a_destination_of_another_length_is_rejected() -> Result<()> {
    let error = Device::interpreter().buffer(&[1, 2, 3])?.read_into(&mut [0; 2]).unwrap_err();
    assert_eq!(error.message(), "the buffer has 3 elements, and the destination has 2");
    Ok(())
}
