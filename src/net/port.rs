//! Ports for programs that bind them only some time after they start.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use tokio::net::TcpSocket;

/// Below the ports that a kernel hands out unasked, to `bind(0)` and to outgoing connections. One of
/// those could go to a stranger while the program starts, who would be tested in its place.
const FIRST: u16 = 20_000;
const COUNT: u16 = 3_000;

/// A port that was free, and that no run of mcp-smoke chooses again until this is dropped.
pub struct FreePort {
    pub number: u16,
    /// Other runs see this, and it ends with our process however that ends. It is on the next
    /// number, since the program may want its own for UDP too.
    _claim: UdpSocket,
}

impl FreePort {
    pub fn find() -> io::Result<Self> {
        let start = getrandom::u32()? as u16 % COUNT;
        let mut numbers = (start..start + COUNT).map(|turn| FIRST + turn % COUNT * 2);
        let found = numbers.find_map(|number| Self::claim(number).transpose());
        found.unwrap_or_else(|| Err(io::ErrorKind::AddrInUse.into()))
    }

    /// `None` if it is in use.
    fn claim(number: u16) -> io::Result<Option<Self>> {
        let is_in_use = |error: &io::Error| error.kind() == io::ErrorKind::AddrInUse;
        let _claim = match UdpSocket::bind((Ipv4Addr::LOCALHOST, number + 1)) {
            Err(error) if is_in_use(&error) => return Ok(None),
            bound => bound?,
        };
        // Without `SO_REUSEADDR`, as the program may bind: a connection that has just closed is then in the way.
        let is_bound = |socket: io::Result<TcpSocket>, address: SocketAddr| {
            (socket.and_then(|it| it.bind(address))).is_err_and(|error| is_in_use(&error))
        };
        let is_taken = is_bound(TcpSocket::new_v4(), (Ipv4Addr::UNSPECIFIED, number).into())
            || is_bound(TcpSocket::new_v6(), (Ipv6Addr::UNSPECIFIED, number).into());
        Ok((!is_taken).then_some(Self { number, _claim }))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn the_program_can_bind_the_port_and_no_other_run_can_claim_it() {
        let port = FreePort::find().unwrap();
        assert!(FreePort::claim(port.number).unwrap().is_none());
        assert!(TcpListener::bind((Ipv4Addr::LOCALHOST, port.number)).is_ok());
        assert!(UdpSocket::bind((Ipv4Addr::LOCALHOST, port.number)).is_ok());
    }

    #[test]
    fn a_port_is_in_use_while_it_is_listened_on_and_just_after() {
        let port = FreePort::find().unwrap();
        let (number, address) = (port.number, (Ipv4Addr::LOCALHOST, port.number));
        let listener = TcpListener::bind(address).unwrap();
        drop(port);
        assert!(FreePort::claim(number).unwrap().is_none());

        let mut client = TcpStream::connect(address).unwrap();
        drop(listener.accept().unwrap());
        assert_eq!(client.read(&mut [0]).unwrap(), 0);
        drop((client, listener));
        assert!(FreePort::claim(number).unwrap().is_none());
    }
}
