//! The numbers of an SOA record.

/// An SOA record's data ends in these five numbers. All but the serial are in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Soa {
    /// The version of the zone.
    pub serial: u32,
    /// A secondary checks the serial this often.
    pub refresh: u32,
    /// After a failure, it checks again this soon.
    pub retry: u32,
    /// It stops serving a zone that it could not check for this long.
    pub expire: u32,
    /// A denial may be cached for at most this long.
    pub minimum: u32,
}

impl Soa {
    /// The five numbers take this many bytes.
    pub const LEN: usize = 20;

    /// Reads the end of an SOA record's data.
    pub fn read(data: &[u8]) -> Option<Self> {
        let numbers = data.last_chunk::<{ Self::LEN }>()?.as_chunks().0;
        let [serial, refresh, retry, expire, minimum] =
            std::array::from_fn(|at| u32::from_be_bytes(numbers[at]));
        Some(Self { serial, refresh, retry, expire, minimum })
    }

    /// Overwrites the end of an SOA record's data.
    pub fn write(self, data: &mut [u8]) {
        let Self { serial, refresh, retry, expire, minimum } = self;
        let numbers = [serial, refresh, retry, expire, minimum].map(u32::to_be_bytes);
        if let Some(end) = data.last_chunk_mut::<{ Self::LEN }>() {
            end.copy_from_slice(numbers.as_flattened());
        }
    }
}

/// Tells whether `serial` comes after `other`, where serials wrap around (RFC 1982).
pub fn is_newer(serial: u32, other: u32) -> bool {
    serial.wrapping_sub(other).cast_signed() > 0
}
