import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.Charset;
import java.nio.charset.CharsetDecoder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.unsafe.types.UTF8String;

/** The benchmark's rival. It takes the first charset that fits, UTF-8 then GBK, and gives null if neither does. */
public class PercentDecoder implements UDF1<byte[], byte[]> {
    private transient CharsetDecoder strictGbk;

    @Override
    public byte[] call(byte[] escaped) {
        byte[] raw = new byte[escaped.length];
        int size = unescape(escaped, raw);
        if (size < 0) return null;
        return UTF8String.fromBytes(raw, 0, size).isValid() ? Arrays.copyOf(raw, size) : fromGbk(raw, size);
    }

    private static int unescape(byte[] escaped, byte[] raw) {
        int read = 0, size = 0;
        while (read < escaped.length) {
            int next = escaped[read++];
            if (next == '%') {
                if (read + 2 > escaped.length) return -1;
                int high = Character.digit(escaped[read], 16), low = Character.digit(escaped[read + 1], 16);
                if ((high | low) < 0) return -1;
                next = high * 16 + low;
                read += 2;
            } else if (next == '+') {
                next = ' ';
            }
            raw[size++] = (byte) next;
        }
        return size;
    }

    private byte[] fromGbk(byte[] raw, int size) {
        strictGbk = strictGbk == null ? Charset.forName("GBK").newDecoder() : strictGbk.reset();
        char[] characters = new char[size];
        CharBuffer written = CharBuffer.wrap(characters);
        boolean fits = !strictGbk.decode(ByteBuffer.wrap(raw, 0, size), written, true).isError();
        return fits ? String.valueOf(characters, 0, written.position()).getBytes(StandardCharsets.UTF_8) : null;
    }
}
