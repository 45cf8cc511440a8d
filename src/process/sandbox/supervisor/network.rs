//! Connections and datagrams: let through, turned to one of our own ports, or refused.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::mem::offset_of;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use libc::{AF_INET, AF_INET6, AF_UNIX, AF_UNSPEC, EACCES, ECONNREFUSED, c_int};

use super::names::{self, Names};
use super::{Answer, Caller, listeners};
use crate::process::sandbox::{Denial, Denials, ROUTE_PATH, Sandbox};

const DNS_PORT: u16 = 53;
const KEPT_QUERIES: usize = 256;
const PROXY_LIMIT: Duration = Duration::from_secs(10);
/// The C library asks these about names and users, or logs to them, and does without.
const OF_THE_SYSTEM: [&str; 6] = [
    "/dev/log",
    "/run/avahi-daemon",
    "/run/dbus",
    "/run/nscd",
    "/run/systemd",
    "/var/lib/sss",
];

pub struct Network {
    pub names: Names,
    ports: BTreeSet<u16>,
    database_ports: Vec<u16>,
    proxy: Option<u16>,
    scratch: Vec<PathBuf>,
    /// The sockets on which it has listened.
    own: BTreeSet<u64>,
    /// The latest, newest first.
    queries: VecDeque<Query>,
    denials: Denials,
}

/// Where in the caller's memory a socket address is.
#[derive(Clone, Copy)]
struct Destination {
    address: u64,
    length: usize,
}

/// A look-up that we turned to our own name server.
struct Query {
    socket: u64,
    destination: Destination,
    meant: Vec<u8>,
    turned: Vec<u8>,
}

enum Route {
    Direct,
    /// To this port on loopback instead.
    Turned(u16),
    Refused(c_int),
}

impl Network {
    pub fn new(sandbox: &Sandbox) -> io::Result<Self> {
        let scratch = sandbox.scratch.iter().flat_map(std::fs::canonicalize);
        Ok(Self {
            names: Names::new(sandbox.denials.clone())?,
            ports: sandbox.ports.iter().copied().chain(sandbox.proxy).collect(),
            database_ports: sandbox.database_ports.clone(),
            proxy: sandbox.proxy,
            scratch: scratch.collect(),
            own: BTreeSet::new(),
            queries: VecDeque::new(),
            denials: sandbox.denials.clone(),
        })
    }

    pub fn decide(&mut self, caller: &Caller) -> io::Result<Answer> {
        match caller.call() {
            libc::SYS_listen => self.own.extend(caller.inode(caller.int(0))),
            libc::SYS_recvfrom => drop(self.name_the_sender(caller)),
            _ => {
                for destination in destinations(caller)? {
                    let meant = caller.read(destination.address, destination.length)?;
                    match self.route(caller, &meant)? {
                        Route::Direct => {}
                        Route::Turned(port) => self.turn(caller, destination, meant, port)?,
                        Route::Refused(error) => return Ok(Answer::Fail(error)),
                    }
                }
            }
        }
        Ok(Answer::Proceed)
    }

    /// Changes the address where the caller holds it. Connecting for the caller would need its
    /// socket, which Docker lets no process take from another.
    fn turn(
        &mut self,
        caller: &Caller,
        destination: Destination,
        meant: Vec<u8>,
        port: u16,
    ) -> io::Result<()> {
        let turned = on_loopback(meant.clone(), port);
        caller.write(destination.address, turned.clone())?;
        if internet_address(&meant).is_some_and(|to| to.port() == DNS_PORT) {
            let socket = caller.inode(caller.int(0))?;
            self.queries.truncate(KEPT_QUERIES);
            self.queries.push_front(Query {
                socket,
                destination,
                meant,
                turned,
            });
        }
        Ok(())
    }

    /// A resolver drops a reply that is not from the server that it asked. Where it handed the
    /// kernel a mere copy of that address, as c-ares does, it still expects the original.
    fn name_the_sender(&self, caller: &Caller) -> io::Result<()> {
        let socket = caller.inode(caller.int(0))?;
        let Some(query) = self.queries.iter().find(|query| query.socket == socket) else {
            return Ok(());
        };
        let Destination { address, length } = query.destination;
        let (sender, room) = (caller.word(4), caller.word(5));
        let is_expected = caller
            .read(address, length)
            .is_ok_and(|held| held == query.turned);
        if !is_expected && caller.read_word(room)? as u32 as usize >= length {
            caller.write(sender, query.meant.clone())?;
            // Given no room, the kernel leaves the address alone, and still reports its length.
            caller.write(room, vec![0; size_of::<libc::socklen_t>()])?;
        }
        Ok(())
    }

    fn route(&mut self, caller: &Caller, address: &[u8]) -> io::Result<Route> {
        Ok(match family(address) {
            Some(AF_UNIX) => self.route_locally(caller, &address[2..]),
            Some(libc::AF_NETLINK) => Route::Direct,
            // This undoes a connection. In a datagram it would stand for IPv4.
            Some(AF_UNSPEC) if caller.call() == libc::SYS_connect => Route::Direct,
            _ => match internet_address(address) {
                Some(to) if caller.protocol(caller.int(0))?.starts_with("TCP") => {
                    self.route_stream(caller, to)
                }
                Some(to) => self.route_datagram(caller, to)?,
                None => Route::Refused(libc::EINVAL),
            },
        })
    }

    fn route_stream(&mut self, caller: &Caller, to: SocketAddr) -> Route {
        let (is_local, port) = (to.ip().is_loopback(), to.port());
        if is_local && self.ports.contains(&port) {
            return Route::Direct;
        }
        let listeners = is_local.then(|| listeners::on_port(caller, port));
        if listeners.as_deref().is_some_and(|found| self.owns(found)) {
            return Route::Direct;
        }
        if let Some(found) = &listeners
            && self.database_ports.contains(&port)
        {
            // Docker may forward a port on which the kernel's tables show no listener.
            let address = (Ipv4Addr::LOCALHOST, port).into();
            if found.is_empty() && TcpStream::connect_timeout(&address, PROXY_LIMIT).is_err() {
                self.denials.add(Denial::Closed(port));
            }
            return Route::Direct;
        }
        let host = self.host_of(to);
        match self.ask_proxy(&host, port) {
            Some(Route::Turned(port)) => {
                // The caller may keep the changed address, and use it again.
                self.ports.insert(port);
                Route::Turned(port)
            }
            Some(refusal) => refusal,
            None => {
                self.denials.add(Denial::Connection { host, port });
                // A server that waits for its own helper to listen expects this error.
                let is_closed = listeners.is_some_and(|found| found.is_empty());
                Route::Refused(if is_closed { ECONNREFUSED } else { EACCES })
            }
        }
    }

    fn route_datagram(&self, caller: &Caller, to: SocketAddr) -> io::Result<Route> {
        let names = self.names.socket.local_addr()?;
        if to.port() == DNS_PORT {
            return Ok(Route::Turned(names.port()));
        } else if to == names {
            return Ok(Route::Direct);
        }
        // Resolvers connect to each address of a name to sort them, and send nothing. Where no
        // stream follows, the look-up of the name stays on record.
        let is_of_a_name = to.ip().is_loopback() || names::is_made_up(to.ip());
        if caller.call() != libc::SYS_connect || !is_of_a_name {
            let (host, port) = (self.host_of(to), to.port());
            self.denials.add(Denial::Connection { host, port });
        }
        Ok(Route::Refused(EACCES))
    }

    fn route_locally(&self, caller: &Caller, name: &[u8]) -> Route {
        let is_abstract = name.first() == Some(&0);
        let path = name.split(|byte| *byte == 0).next().unwrap_or_default();
        let shown = String::from_utf8_lossy(if is_abstract { name } else { path });
        let shown = shown.replace('\0', "@");
        let mut is_of_the_system = false;
        if !is_abstract {
            let path = Path::new(OsStr::from_bytes(path));
            let real = match caller.locate(libc::AT_FDCWD, path).canonicalize() {
                Ok(real) => real,
                Err(error) => return Route::Refused(error.raw_os_error().unwrap_or(EACCES)),
            };
            if self.scratch.iter().any(|folder| real.starts_with(folder)) {
                return Route::Direct;
            }
            is_of_the_system = OF_THE_SYSTEM.iter().any(|place| real.starts_with(place));
        }
        // A relative name means another socket in each folder.
        if shown.starts_with(['/', '@']) && self.owns(&listeners::on_socket(caller, &shown)) {
            return Route::Direct;
        }
        if !is_of_the_system {
            self.denials.add(Denial::Socket(shown));
        }
        Route::Refused(EACCES)
    }

    fn owns(&self, listeners: &[u64]) -> bool {
        !listeners.is_empty() && listeners.iter().all(|inode| self.own.contains(inode))
    }

    fn host_of(&self, to: SocketAddr) -> String {
        let literal = || match to.ip() {
            IpAddr::V4(address) => address.to_string(),
            IpAddr::V6(address) => format!("[{address}]"),
        };
        self.names.connected(to.ip()).unwrap_or_else(literal)
    }

    /// None where the proxy neither speaks as that host nor has logged its refusal.
    fn ask_proxy(&self, host: &str, port: u16) -> Option<Route> {
        let mut proxy = TcpStream::connect((Ipv4Addr::LOCALHOST, self.proxy?)).ok()?;
        proxy.set_read_timeout(Some(PROXY_LIMIT)).ok()?;
        let question = format!("GET {ROUTE_PATH}{host}:{port} HTTP/1.0\r\n\r\n");
        proxy.write_all(question.as_bytes()).ok()?;
        let mut reply = String::new();
        proxy.read_to_string(&mut reply).ok()?;
        match reply.split(' ').nth(1)? {
            "200" => reply.lines().last()?.parse().ok().map(Route::Turned),
            "403" => Some(Route::Refused(ECONNREFUSED)),
            _ => None,
        }
    }
}

fn destinations(caller: &Caller) -> io::Result<Vec<Destination>> {
    let at = |address: u64, length: u64| Destination {
        address,
        length: (length as u32 as usize).min(size_of::<libc::sockaddr_storage>()),
    };
    let of_message = |index: u64| {
        let message = caller.word(1) + index * size_of::<libc::mmsghdr>() as u64;
        let length = caller.read_word(message + offset_of!(libc::msghdr, msg_namelen) as u64)?;
        io::Result::Ok(at(caller.read_word(message)?, length))
    };
    let mut found = match caller.call() {
        libc::SYS_connect => vec![at(caller.word(1), caller.word(2))],
        libc::SYS_sendto => vec![at(caller.word(4), caller.word(5))],
        libc::SYS_sendmsg => vec![of_message(0)?],
        libc::SYS_sendmmsg => {
            let count = u64::from(caller.word(2) as u32).min(libc::UIO_MAXIOV as u64);
            (0..count).map(of_message).collect::<Result<_, _>>()?
        }
        _ => return Err(io::ErrorKind::Unsupported.into()),
    };
    found.retain(|destination| destination.address != 0 && destination.length != 0);
    Ok(found)
}

fn family(address: &[u8]) -> Option<c_int> {
    Some(u16::from_ne_bytes(*address.first_chunk()?).into())
}

/// With the address that the kernel will take it for.
fn internet_address(address: &[u8]) -> Option<SocketAddr> {
    let ip = match family(address)? {
        AF_INET => IpAddr::from(*address.get(4..)?.first_chunk::<4>()?),
        AF_INET6 => IpAddr::from(*address.get(8..)?.first_chunk::<16>()?).to_canonical(),
        _ => return None,
    };
    let ip = match ip.is_unspecified() {
        true => Ipv4Addr::LOCALHOST.into(),
        false => ip,
    };
    Some((ip, u16::from_be_bytes([address[2], address[3]])).into())
}

fn on_loopback(mut address: Vec<u8>, port: u16) -> Vec<u8> {
    address[2..4].copy_from_slice(&port.to_be_bytes());
    match family(&address) {
        Some(AF_INET) => address[4..8].copy_from_slice(&Ipv4Addr::LOCALHOST.octets()),
        _ => address[8..24].copy_from_slice(&Ipv4Addr::LOCALHOST.to_ipv6_mapped().octets()),
    }
    address
}
