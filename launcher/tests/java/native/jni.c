// The C side of Jni.java.

#include <jni.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#define JNI(function, ...) (*env)->function(env __VA_OPT__(,) __VA_ARGS__)

static JavaVM *vm;

static jint registered(JNIEnv *env, jclass class) { return 42; }

JNIEXPORT jint JNI_OnLoad(JavaVM *loading, void *reserved) {
    JNIEnv *env;
    vm = loading;
    (*vm)->GetEnv(vm, (void **) &env, JNI_VERSION_10);
    JNINativeMethod method = {"registered", "()I", registered};
    JNI(RegisterNatives, JNI(FindClass, "Jni"), &method, 1);
    return JNI_VERSION_10;
}

JNIEXPORT jdouble Java_Jni_spill(JNIEnv *env, jclass class, jint a, jdouble b, jlong c, jfloat d, jint e, jint f, jint g,
        jbyte h, jshort i, jdouble j, jdouble k, jdouble l, jdouble m, jdouble n, jdouble o, jfloat p, jdouble q) {
    double values[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q}, weighted = 0;
    for (int at = 0; at < 17; at++) weighted += values[at] * (at + 1);
    return weighted;
}

JNIEXPORT jbyte Java_Jni_narrow__I(JNIEnv *env, jclass class, jint value) { return value; }

JNIEXPORT jbyte Java_Jni_narrow__Ljava_lang_String_2(JNIEnv *env, jclass class, jstring text) {
    return JNI(GetStringLength, text);
}

static jobject call_with_list(JNIEnv *env, jobject self, jclass class, jmethodID method, ...) {
    va_list arguments;
    va_start(arguments, method);
    jobject result = JNI(CallNonvirtualObjectMethodV, self, class, method, arguments);
    va_end(arguments);
    return result;
}

JNIEXPORT jobjectArray Java_Jni_calls(JNIEnv *env, jobject self, jobject last) {
    jclass base = JNI(GetSuperclass, JNI(GetObjectClass, self));
    jmethodID mix = JNI(GetMethodID, base, "mix", "(ZBCSIJFDLjava/lang/Object;)Ljava/lang/String;");
    jobject plain = JNI(NewObject, base, JNI(GetMethodID, base, "<init>", "()V"));
    jvalue values[] = {{.z = 1}, {.b = -2}, {.c = 'c'}, {.s = -4}, {.i = 5}, {.j = 1LL << 40}, {.f = 7.5}, {.d = 8.5}, {.l = last}};
    jmethodID reflected = JNI(FromReflectedMethod, JNI(ToReflectedMethod, base, mix, JNI_FALSE));
    jobject results[] = {
        JNI(CallObjectMethod, plain, mix, 1, -2, 'c', -4, 5, 1LL << 40, 7.5f, 8.5, last),
        call_with_list(env, self, base, mix, 1, -2, 'c', -4, 5, 1LL << 40, 7.5f, 8.5, last),
        JNI(CallNonvirtualObjectMethodA, self, base, reflected, values),
        JNI(CallObjectMethodA, self, mix, values),
    };
    jobjectArray array = JNI(NewObjectArray, 4, JNI(FindClass, "java/lang/String"), NULL);
    for (int at = 0; at < 4; at++) JNI(SetObjectArrayElement, array, at, results[at]);
    return array;
}

JNIEXPORT void Java_Jni_fields(JNIEnv *env, jobject self) {
    jclass class = JNI(GetObjectClass, self), math = JNI(FindClass, "java/lang/Math");
    jfieldID total = JNI(GetStaticFieldID, class, "total", "J"), ratio = JNI(GetFieldID, class, "ratio", "F");
    JNI(SetStaticLongField, class, total, JNI(GetStaticLongField, class, total) + 2);
    jfloat negated = JNI(CallStaticFloatMethod, math, JNI(GetStaticMethodID, math, "copySign", "(FF)F"), JNI(GetFloatField, self, ratio), -1.0f);
    JNI(SetFloatField, self, ratio, negated);
    JNI(SetObjectField, self, JNI(GetFieldID, class, "text", "Ljava/lang/String;"), JNI(NewStringUTF, "set"));
}

JNIEXPORT jstring Java_Jni_strings(JNIEnv *env, jclass class, jstring text) {
    const char *encoded = JNI(GetStringUTFChars, text, NULL);
    jstring copy = JNI(NewStringUTF, encoded);
    JNI(ReleaseStringUTFChars, text, encoded);
    jchar units[6] = {JNI(GetStringUTFLength, copy)};
    JNI(GetStringRegion, copy, 1, 4, units + 1);
    const jchar *critical = JNI(GetStringCritical, text, NULL);
    units[5] = critical[0];
    JNI(ReleaseStringCritical, text, critical);
    return JNI(NewString, units, 6);
}

JNIEXPORT jintArray Java_Jni_arrays(JNIEnv *env, jclass class, jintArray numbers) {
    jint *elements = JNI(GetIntArrayElements, numbers, NULL), middle[2];
    elements[0] = 10;
    JNI(ReleaseIntArrayElements, numbers, elements, JNI_COMMIT);
    elements[1] = 20;
    JNI(ReleaseIntArrayElements, numbers, elements, JNI_ABORT);
    jint *pinned = JNI(GetPrimitiveArrayCritical, numbers, NULL);
    pinned[2] = 30;
    JNI(ReleasePrimitiveArrayCritical, numbers, pinned, 0);
    JNI(GetIntArrayRegion, numbers, 1, 2, middle);
    jintArray result = JNI(NewIntArray, JNI(GetArrayLength, numbers) - 1);
    JNI(SetIntArrayRegion, result, 1, 2, middle);
    return result;
}

static int caught(JNIEnv *env, const char *class) {
    jthrowable exception = JNI(ExceptionOccurred);
    JNI(ExceptionClear);
    return exception != NULL && JNI(IsInstanceOf, exception, JNI(FindClass, class));
}

JNIEXPORT jstring Java_Jni_exceptions(JNIEnv *env, jclass class) {
    int count = 0;
    char message[32];
    JNI(CallStaticVoidMethod, class, JNI(GetStaticMethodID, class, "fail", "()V"));
    count += caught(env, "java/lang/IllegalStateException");
    JNI(FindClass, "Absent");
    count += caught(env, "java/lang/NoClassDefFoundError");
    JNI(GetMethodID, class, "fail", "()V");
    count += caught(env, "java/lang/NoSuchMethodError");
    JNI(GetByteArrayRegion, JNI(NewByteArray, 4), 2, 3, (jbyte *) message);
    count += caught(env, "java/lang/ArrayIndexOutOfBoundsException");
    JNI(MonitorExit, class);
    count += caught(env, "java/lang/IllegalMonitorStateException");
    snprintf(message, sizeof message, "caught %d", count);
    JNI(ThrowNew, JNI(FindClass, "java/lang/ArithmeticException"), message);
    return NULL;
}

JNIEXPORT jstring Java_Jni_references(JNIEnv *env, jclass class) {
    JNI(PushLocalFrame, 4);
    jobject global = JNI(NewGlobalRef, JNI(NewStringUTF, "kept"));
    jweak held = JNI(NewWeakGlobalRef, global), dropped = JNI(NewWeakGlobalRef, JNI(AllocObject, class));
    jobject survivor = JNI(PopLocalFrame, JNI(NewStringUTF, "survivor"));
    // With the test's small heap, this only ends if deleting frees the arrays.
    for (int round = 0; round < 1000; round++) JNI(DeleteLocalRef, JNI(NewByteArray, 1 << 20));
    jclass system = JNI(FindClass, "java/lang/System");
    JNI(CallStaticVoidMethod, system, JNI(GetStaticMethodID, system, "gc", "()V"));
    char report[64];
    snprintf(report, sizeof report, "%d %d %d, kinds %d %d %d", JNI(IsSameObject, held, global), JNI(IsSameObject, dropped, NULL),
            JNI(GetStringLength, survivor), JNI(GetObjectRefType, survivor), JNI(GetObjectRefType, global), JNI(GetObjectRefType, held));
    JNI(DeleteWeakGlobalRef, held);
    JNI(DeleteGlobalRef, global);
    return JNI(NewStringUTF, report);
}

static void *attach_and_ask(void *unused) {
    JNIEnv *env;
    if ((*vm)->GetEnv(vm, (void **) &env, JNI_VERSION_10) != JNI_EDETACHED) return NULL;
    JavaVMAttachArgs options = {JNI_VERSION_10, "visitor", NULL};
    (*vm)->AttachCurrentThreadAsDaemon(vm, (void **) &env, &options);
    jclass class = JNI(FindClass, "Jni");
    jobject name = JNI(CallStaticObjectMethod, class, JNI(GetStaticMethodID, class, "threadName", "()Ljava/lang/String;"));
    name = JNI(NewGlobalRef, name);
    return (*vm)->DetachCurrentThread(vm) == JNI_OK ? name : NULL;
}

JNIEXPORT jstring Java_Jni_fromAnotherThread(JNIEnv *env, jclass class) {
    pthread_t thread;
    void *name;
    pthread_create(&thread, NULL, attach_and_ask, NULL);
    pthread_join(thread, &name);
    return name;
}

JNIEXPORT jobject Java_Jni_buffer(JNIEnv *env, jclass class, jobject direct) {
    return JNI(NewDirectByteBuffer, (char *) JNI(GetDirectBufferAddress, direct) + 2, JNI(GetDirectBufferCapacity, direct) - 2);
}

JNIEXPORT jboolean Java_Jni_holdsOwnLock(JNIEnv *env, jobject self) {
    jclass thread = JNI(FindClass, "java/lang/Thread");
    return JNI(CallStaticBooleanMethod, thread, JNI(GetStaticMethodID, thread, "holdsLock", "(Ljava/lang/Object;)Z"), self);
}
