// A walk that outlasts its first batch goes on where it was, even when it is resumed from inside another walk.

import java.lang.StackWalker.StackFrame;
import java.util.Iterator;

public class NestedWalks {
    static final StackWalker WALKER = StackWalker.getInstance();

    static int countDescents(Iterator<StackFrame> frames) {
        int count = 0;
        while (frames.hasNext()) count += frames.next().getMethodName().equals("descend") ? 1 : 0;
        return count;
    }

    static String descend(int depth) {
        if (depth > 1) return descend(depth - 1);
        return WALKER.walk(outer -> {
            Iterator<StackFrame> frames = outer.iterator();
            String first = frames.next().getMethodName();
            return first + " " + WALKER.walk(inner -> countDescents(frames) + " " + countDescents(inner.iterator()));
        });
    }

    public static void main(String[] args) {
        for (int depth : new int[] {1, 7, 8, 9, 500}) System.out.println(descend(depth));
    }
}
