//! Reads Corefiles into Portolan's configuration.
