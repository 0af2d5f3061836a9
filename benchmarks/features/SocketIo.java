import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;

/** Connects to a server of its own on the loopback interface, which echoes messages with a selector. */
public final class SocketIo extends Kernel {
    private final ByteBuffer buffer = ByteBuffer.allocate(1 << 16);
    private ServerSocketChannel server;
    private int[] sizes;

    void setUp(Rng rng, int scale) throws Exception {
        sizes = rng.ints(300, scale * 200);
        server = ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        Selector selector = Selector.open();
        server.configureBlocking(false).register(selector, SelectionKey.OP_ACCEPT);
        Thread thread = new Thread(() -> {
            try {
                while (true) {
                    selector.select();
                    for (SelectionKey key : selector.selectedKeys()) serve(key);
                    selector.selectedKeys().clear();
                }
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        });
        thread.setDaemon(true);
        thread.start();
    }

    private void serve(SelectionKey key) throws IOException {
        if (key.isAcceptable()) {
            server.accept().configureBlocking(false).register(key.selector(), SelectionKey.OP_READ);
            return;
        }
        SocketChannel client = (SocketChannel) key.channel();
        if (client.read(buffer.clear()) < 0) client.close();
        for (buffer.flip(); buffer.hasRemaining(); ) client.write(buffer);
    }

    long iterate() throws Exception {
        long sum = 0;
        try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), server.socket().getLocalPort())) {
            for (int size : sizes) {
                byte[] message = new byte[size + 1];
                message[size] = (byte) size;
                socket.getOutputStream().write(message);
                sum = Rng.mix(sum, socket.getInputStream().readNBytes(size + 1)[size]);
            }
        }
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        new SocketIo().measure(args);
    }
}
