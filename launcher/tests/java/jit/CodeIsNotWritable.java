// No memory of the process is both writable and executable.
// flags: -Xbatch

import static support.Out.show;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

public class CodeIsNotWritable {
    public static void main(String[] args) throws Exception {
        List<String> rights = Files.readAllLines(Path.of("/proc/self/maps")).stream().map(line -> line.split(" ")[1]).toList();
        show("there is code", rights.contains("r-xs"));
        show("writable code", rights.stream().filter(right -> right.contains("wx")).count());
    }
}
