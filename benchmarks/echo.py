"""The floor for any gRPC service: it takes bytes, and answers with none. Prints its port."""

from concurrent.futures import ThreadPoolExecutor

import grpc

from unjam_service.allocator import keep_freed_memory

UNLIMITED = [("grpc.max_receive_message_length", -1)]

if __name__ == "__main__":
    keep_freed_memory()
    methods = {
        "unary": grpc.unary_unary_rpc_method_handler(lambda request, _: b""),
        "stream": grpc.stream_stream_rpc_method_handler(lambda many, _: (b"" for _ in many)),
    }
    handler = grpc.method_handlers_generic_handler("Echo", methods)
    server = grpc.server(ThreadPoolExecutor(1), [handler], options=UNLIMITED)
    print(server.add_insecure_port("127.0.0.1:0"), flush=True)
    server.start()
    server.wait_for_termination()
